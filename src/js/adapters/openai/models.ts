import { type ConnectionOptions, type Endpoint, fetchJson } from '../shared/http.js';
import {
  type ModelEntry,
  parseModelList,
  validateListOptions,
  type ListedModel,
  getSmallestWindow,
  replaceEndpointPath,
  getNestedValue,
} from '../shared/models.js';
import { CHAT_PATH, createChatEndpoint } from './endpoint.js';
import { type NativeApiFetcher, fetchLocalServerWindow } from './local-servers.js';

/** Lists the server's models, each with the context window that it is served with. */
export async function listModels(
  options: ConnectionOptions & { baseUrl: string; signal?: AbortSignal | undefined },
): Promise<ListedModel[]> {
  validateListOptions(options);
  const chatEndpoint = createChatEndpoint(options);
  const endpoint = replaceEndpointPath(chatEndpoint, CHAT_PATH, '/models');
  const entries = parseModelList(await fetchJson(endpoint, options.signal), endpoint);
  const fetchNativeApi = createNativeApiFetcher(chatEndpoint, options.signal);
  return Promise.all(
    entries.map(async (entry) => {
      // A LoRA adapter in vLLM has the window of its parent model.
      const listedWindow = getListedWindow(entry) ?? getListedWindow(entries.find(({ id }) => id === entry.parent));
      return {
        id: entry.id,
        contextWindow: listedWindow ?? (fetchNativeApi ? await fetchLocalServerWindow(entry, fetchNativeApi) : null),
      };
    }),
  );
}

function getListedWindow(entry: ModelEntry | undefined): number | null {
  if (!entry) return null;
  // The other fields of llama.cpp give the training context length.
  if (entry.owned_by === 'llamacpp') return getSmallestWindow(getNestedValue(entry, 'meta', 'n_ctx'));
  const openRouter = [entry.context_length, getNestedValue(entry, 'top_provider', 'context_length')];
  const { max_model_len: vllm, context_window: groq, max_context_length: mistral } = entry;
  return getSmallestWindow(...openRouter, vllm, groq, mistral);
}

/** A local server has a native API next to /v1. Each request is sent once, and a failure yields undefined. */
function createNativeApiFetcher(chatEndpoint: Endpoint, signal: AbortSignal | undefined): NativeApiFetcher | undefined {
  const chatPathSuffix = `/v1${CHAT_PATH}`;
  if (!chatEndpoint.url.replace(/\?.*/s, '').endsWith(chatPathSuffix)) return undefined;
  const responses = new Map<string, Promise<unknown>>();
  return (path, { query, body } = {}) => {
    const key = JSON.stringify([path, query, body]);
    const response =
      responses.get(key) ??
      fetchJson(replaceEndpointPath(chatEndpoint, chatPathSuffix, path, query), signal, body).catch(() =>
        signal?.throwIfAborted(),
      );
    responses.set(key, response);
    return response;
  };
}
