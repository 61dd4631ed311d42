// A local server often serves a model with less than its full context window, and reports that in its native API.

import { type ModelEntry, getSmallestWindow, filterRecords, getNestedValue } from '../shared/models.js';

/** Resolves to undefined if the server has no such path. */
export type NativeApiFetcher = (
  path: string,
  request?: { query?: Record<string, string>; body?: object },
) => Promise<unknown>;

/** Queries only a server that `owned_by` identifies, so that a hosted provider gets no extra request. */
export async function fetchLocalServerWindow(
  entry: ModelEntry,
  fetchNativeApi: NativeApiFetcher,
): Promise<number | null> {
  const { id, owned_by: owner } = entry;
  if (owner === 'llamacpp') return fetchLlamaCppWindow(entry, fetchNativeApi);
  if (owner === 'organization_owner') return fetchLmStudioWindow(id, fetchNativeApi);
  // Ollama's names are [[host/]namespace/]model:tag, and the owner is the namespace.
  const namespace = /^[^:]+:[^:/]+$/.test(id) && (id.split('/').at(-2) ?? 'library');
  return owner === 'library' || owner === namespace ? fetchOllamaWindow(entry, fetchNativeApi) : null;
}

async function fetchLlamaCppWindow(
  { id, status }: ModelEntry,
  fetchNativeApi: NativeApiFetcher,
): Promise<number | null> {
  // Only a router reports a status. Requesting the properties of an unloaded model would load it.
  if (status && getNestedValue(status, 'value') !== 'loaded') return null;
  const props = await fetchNativeApi('/props', status ? { query: { model: id, autoload: 'false' } } : {});
  return getSmallestWindow(getNestedValue(props, 'default_generation_settings', 'n_ctx'));
}

async function fetchLmStudioWindow(id: string, fetchNativeApi: NativeApiFetcher): Promise<number | null> {
  const models = getNestedValue(await fetchNativeApi('/api/v1/models'), 'models');
  if (models) {
    const instances = filterRecords(models).flatMap((model) => filterRecords(model.loaded_instances));
    return getSmallestWindow(
      getNestedValue(
        instances.find((instance) => instance.id === id),
        'config',
        'context_length',
      ),
    );
  }
  // Before version 0.4.
  const legacyModels = filterRecords(getNestedValue(await fetchNativeApi('/api/v0/models'), 'data'));
  return getSmallestWindow(legacyModels.find((model) => model.id === id)?.loaded_context_length);
}

async function fetchOllamaWindow({ id }: ModelEntry, fetchNativeApi: NativeApiFetcher): Promise<number | null> {
  const [running, modelDetails] = await Promise.all([
    fetchNativeApi('/api/ps'),
    fetchNativeApi('/api/show', { body: { model: id } }),
  ]);
  const loaded = filterRecords(getNestedValue(running, 'models')).find(
    ({ name, model }) => id === model || id === name,
  );
  const configuredWindow = Number(/^num_ctx\s+(\d+)/m.exec(String(getNestedValue(modelDetails, 'parameters')))?.[1]);
  const architecture = String(getNestedValue(modelDetails, 'model_info', 'general.architecture'));
  const trainedWindow = getNestedValue(modelDetails, 'model_info', `${architecture}.context_length`);
  const servedWindow = getSmallestWindow(loaded?.context_length, configuredWindow);
  // A cloud model gets its whole window. For any other, the default depends on the server's memory and settings.
  return servedWindow !== null || /[:-]cloud$/.test(id) ? getSmallestWindow(servedWindow, trainedWindow) : null;
}
