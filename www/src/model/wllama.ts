// Imported on demand, because it is large and only needed for in-browser models.
import { CacheManager, Wllama } from '@wllama/wllama';
import compatWorker from '@wllama/wllama-compat/wasm/wllama.js?raw';
import compatWasm from '@wllama/wllama-compat/wasm/wllama.wasm?url';
import wasm from '@wllama/wllama/esm/wasm/wllama.wasm?url';

export const cache = new CacheManager();

export async function startWllama(file: Blob, contextWindow: number) {
  const wllama = new Wllama({ default: wasm }, { logger: { ...console, debug() {} }, suppressNativeLog: true });
  // Safari needs this build, which wllama would otherwise fetch from a CDN.
  wllama.setCompat({ wasm: compatWasm, worker: { code: compatWorker } });
  try {
    await wllama.loadModel([file], { n_ctx: contextWindow, default_template_kwargs: { enable_thinking: false } });
    // wllama resolves even when llama.cpp refused the file.
    if (!wllama.getLoadedContextInfo().has_chat) throw new Error('llama.cpp found no chat model in the file.');
    return wllama;
  } catch (cause) {
    await wllama.exit();
    throw new Error('The model could not be loaded. It may be damaged, too large, or not made for chat.', {
      cause,
    });
  }
}
