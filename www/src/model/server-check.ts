import { listModels as listAnthropicModels } from 'chatfold/anthropic';
import { listModels as listOpenAiModels, type ListedModel } from 'chatfold/openai';
import type { ServerKind } from './selected-model.js';
import { isTimeoutError } from './error-messages.js';

const checkTimeoutMs = 10_000;

export interface ServerConnection {
  kind: ServerKind;
  baseUrl: string;
  apiKey: string;
}

/** Lists the server's models, retrying with `/v1` appended. Returns them with the base URL that worked. */
export async function checkServer({
  kind,
  baseUrl,
  apiKey,
}: ServerConnection): Promise<{ baseUrl: string; models: ListedModel[] }> {
  const listModels = kind === 'anthropic' ? listAnthropicModels : listOpenAiModels;
  const signal = AbortSignal.timeout(checkTimeoutMs);
  const fetchModels = async (baseUrl: string) => ({ baseUrl, models: await listModels({ baseUrl, apiKey, signal }) });
  try {
    return await fetchModels(baseUrl);
  } catch (error) {
    if (isTimeoutError(error) || isUnauthorized(error) || /\/v1\b|\?/.test(baseUrl)) throw error;
    return fetchModels(baseUrl.replace(/\/*$/, '/v1')).catch((retryError: unknown) => {
      throw isUnauthorized(retryError) ? retryError : error;
    });
  }
}

const isUnauthorized = (error: unknown) => error instanceof Error && 'status' in error && error.status === 401;
