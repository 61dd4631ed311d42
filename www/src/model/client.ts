import type { ChatClient } from 'chatfold';
import { anthropicClient } from 'chatfold/anthropic';
import { engineClient, openAiClient } from 'chatfold/openai';
import { isModelReady, useModel, type BrowserModel, type ServerModel } from './selected-model.js';
import { loadEngine } from './engine.js';
import { withIdleDetection } from './idle-timeout.js';

function createServerClient({ kind, baseUrl, name, contextWindow }: ServerModel, apiKey: string): ChatClient {
  const options = { baseUrl, model: name, ...(apiKey && { apiKey }), ...(contextWindow && { contextWindow }) };
  return withIdleDetection(kind === 'anthropic' ? anthropicClient(options) : openAiClient(options));
}

/** Loads the model at its first request, so that a tab which only reads history does not hold it in memory. */
function createBrowserClient(model: BrowserModel): ChatClient {
  const client: ChatClient = async (request) => {
    const engine = await loadEngine(model);
    return engineClient(engine.createChatCompletion.bind(engine))(request);
  };
  return Object.assign(client, { contextWindow: model.contextWindow });
}

export function createSelectedClient(): ChatClient | null {
  const state = useModel.getState();
  if (!state.model || !isModelReady(state)) return null;
  return state.model.kind === 'browser'
    ? createBrowserClient(state.model)
    : createServerClient(state.model, state.apiKey);
}
