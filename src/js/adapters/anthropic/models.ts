import { type ConnectionOptions, fetchJson } from '../shared/http.js';
import {
  parseModelList,
  validateListOptions,
  type ListedModel,
  getSmallestWindow,
  replaceEndpointPath,
  getNestedValue,
} from '../shared/models.js';
import { MESSAGES_PATH, createMessagesEndpoint } from './endpoint.js';

const MAX_PAGE_SIZE = '1000';

/** Lists the models that the API key may use, newest first. */
export async function listModels(
  options: ConnectionOptions & { baseUrl?: string | undefined; signal?: AbortSignal | undefined } = {},
): Promise<ListedModel[]> {
  validateListOptions(options, ['cache']);
  const models = new Map<string, ListedModel>();
  for (let lastId: string | undefined, hasMore = true; hasMore;) {
    const query = { limit: MAX_PAGE_SIZE, ...(lastId && { after_id: lastId }) };
    const endpoint = replaceEndpointPath(createMessagesEndpoint(options), MESSAGES_PATH, '/models', query);
    const page = await fetchJson(endpoint, options.signal);
    // A proxy that drops the query gives the first page again.
    const entries = parseModelList(page, endpoint).filter(({ id }) => !models.has(id));
    for (const { id, max_input_tokens } of entries)
      models.set(id, { id, contextWindow: getSmallestWindow(max_input_tokens) });
    lastId = entries.at(-1)?.id;
    hasMore = lastId !== undefined && getNestedValue(page, 'has_more') === true;
  }
  return [...models.values()];
}
