import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fromRoot } from '../../../scripts/lib/project.js';

const cacheDirectory = fromRoot('.cache/summary-replies');

/** Caches a model's replies on disk by exact request, and calls `connect` only on a cache miss. */
export function createCachedClient(model, connect) {
  mkdirSync(cacheDirectory, { recursive: true });
  return async function* (request) {
    const key = JSON.stringify([
      model,
      request.system,
      request.messages.map(({ text }) => text),
      request.maxOutputTokens,
    ]);
    const file = `${cacheDirectory}/${createHash('sha256').update(key).digest('hex')}.json`;
    if (existsSync(file)) return yield* JSON.parse(readFileSync(file, 'utf8'));

    const client = await connect();
    const chunks = [];
    try {
      for await (const chunk of await client(request)) {
        chunks.push(chunk);
        yield chunk;
      }
    } finally {
      // The session aborts a response that is far too long, and will abort a replay at the same chunk.
      if (chunks.at(-1)?.type === 'finish' || request.signal?.aborted) writeFileSync(file, JSON.stringify(chunks));
    }
  };
}
