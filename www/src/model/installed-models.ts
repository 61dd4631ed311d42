import { create } from 'zustand';
import { describeError } from '../format.js';
import { selectModel, useModel, type BrowserModel } from './selected-model.js';
import { loadEngine } from './engine.js';

export interface ModelFile {
  url: string;
  name: string;
  bytes: number;
}

export const defaultModel: ModelFile = {
  url: 'https://huggingface.co/unsloth/Qwen3.5-0.8B-GGUF/resolve/6ab461498e2023f6e3c1baea90a8f0fe38ab64d0/Qwen3.5-0.8B-Q4_K_M.gguf',
  name: 'Qwen3.5 0.8B',
  bytes: 532_517_120,
};

export const defaultContextWindow = 4096;
export const maxContextWindow = 262_144;
const maxFileBytes = 2 ** 31;

interface InstallationState {
  /** `storedBytes` is null once the file is fully stored and the model is loading. */
  progress: { file: ModelFile; storedBytes: number | null; cancel: () => void } | null;
  error: string | null;
}

export const useInstallation = create<InstallationState>(() => ({ progress: null, error: null }));

const openCache = async () => (await import('./wllama.js')).cache;

const getModelName = (url: string) =>
  url === defaultModel.url ? defaultModel.name : url.replace(/^.*\//, '').replace(/\.gguf$/i, '');

export async function listStoredModels(): Promise<ModelFile[]> {
  const entries = await (await openCache()).list();
  return entries
    .filter(({ metadata, size }) => metadata.originalURL && metadata.originalSize === size)
    .map(({ metadata, size }) => ({
      url: metadata.originalURL,
      name: getModelName(metadata.originalURL),
      bytes: size,
    }));
}

const isModelStored = async (url: string) => (await listStoredModels()).some((file) => file.url === url);

export async function removeModel({ url }: ModelFile) {
  const { model } = useModel.getState();
  if (model?.kind === 'browser' && model.url === url) selectModel(null);
  await (await openCache()).delete(url);
}

type ModelFileWriter = (onProgress: (storedBytes: number) => void, signal: AbortSignal) => Promise<void>;

/** Stores the file, verifies that it loads, and then selects it. Returns true on success. */
async function installModel(
  file: ModelFile,
  contextWindow: number,
  writeFile?: ModelFileWriter,
  discardFile?: () => Promise<unknown>,
) {
  const controller = new AbortController();
  const reportProgress = (storedBytes: number | null) =>
    useInstallation.setState({ progress: { file, storedBytes, cancel: () => controller.abort() }, error: null });
  try {
    reportProgress(0);
    await writeFile?.(reportProgress, controller.signal);
    reportProgress(null);
    const model: BrowserModel = { kind: 'browser', url: file.url, name: file.name, contextWindow };
    await loadEngine(model);
    selectModel(model);
    return true;
  } catch (error) {
    await discardFile?.();
    useInstallation.setState({ error: controller.signal.aborted ? null : describeError(error) });
    return false;
  } finally {
    useInstallation.setState({ progress: null });
  }
}

export const startStoredModel = (file: ModelFile, contextWindow: number) => installModel(file, contextWindow);

export const downloadDefaultModel = (contextWindow = defaultContextWindow) =>
  installModel(defaultModel, contextWindow, async (onProgress, signal) => {
    if (await isModelStored(defaultModel.url)) return;
    const cache = await openCache();
    try {
      await cache.download(defaultModel.url, { signal, progressCallback: ({ loaded }) => onProgress(loaded) });
    } catch (cause) {
      await cache.delete(defaultModel.url);
      if (cause instanceof TypeError)
        throw new Error('The download from huggingface.co failed. Check the network, and try again.', { cause });
      // wllama's message starts with the file's full URL, which fills several lines.
      const reason = describeError(cause).replace(`Failed to fetch ${defaultModel.url}: `, '');
      throw new Error(`The download from huggingface.co failed: ${reason}`, { cause });
    }
  });

/** Copies the file into the browser's storage, so that it is still there after a reload. */
export function addModelFile(file: File, contextWindow: number) {
  // The size and date keep a different file of the same name from overwriting a stored one.
  const url = `file:///${file.size}-${file.lastModified}/${file.name}`;
  let isNew = false;
  const writeFile: ModelFileWriter = async (onProgress, signal) => {
    if ((await file.slice(0, 4).text()) !== 'GGUF') throw new Error(`${file.name} is not a GGUF model file.`);
    if (file.size > maxFileBytes) throw new Error(`${file.name} is over 2 GiB, the most that the engine can load.`);
    isNew = !(await isModelStored(url));
    if (isNew) await copyToCache(file, url, onProgress, signal);
  };
  const discardFile = async () => isNew && (await openCache()).delete(url);
  return installModel({ url, name: getModelName(url), bytes: file.size }, contextWindow, writeFile, discardFile);
}

async function copyToCache(file: File, url: string, ...[onProgress, signal]: Parameters<ModelFileWriter>) {
  let storedBytes = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      onProgress((storedBytes += chunk.byteLength));
      output.enqueue(chunk);
    },
  });
  const cache = await openCache();
  const metadata = { originalURL: url, originalSize: file.size, etag: '' };
  await cache.write(await cache.getNameFromURL(url), file.stream().pipeThrough(counter, { signal }), metadata);
}
