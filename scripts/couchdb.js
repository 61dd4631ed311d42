// Runs a CouchDB for trying the sync, with one user and their database.
// Usage: npm run couchdb [-- --port 5984 --origin http://localhost:3000 --folder PATH --compact-every SECONDS]
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { runCouchDb } from './lib/couchdb.js';
import { fromRoot, readJson } from './lib/project.js';

/** The origins of `npm start` and of Vite's development server. */
const APP_ORIGINS = ['localhost', '127.0.0.1'].flatMap((host) => [4173, 5173].map((port) => `http://${host}:${port}`));
const OPTIONS = {
  port: { type: 'string', default: '5984' },
  origin: { type: 'string', multiple: true, default: [] },
  folder: { type: 'string', default: fromRoot('.cache/couchdb-data') },
  'compact-every': { type: 'string', default: '3600' },
};
const MAX_COMPACTION_INTERVAL_SECONDS = 7 * 24 * 3600;

function parseCompactionInterval(text) {
  const seconds = Number(text);
  if (seconds >= 1 && seconds <= MAX_COMPACTION_INTERVAL_SECONDS) return seconds;
  throw new Error(`--compact-every must be from 1 to ${MAX_COMPACTION_INTERVAL_SECONDS} seconds, got "${text}".`);
}

async function assertPortIsFree(port) {
  const probe = createServer().listen(Number(port), '127.0.0.1');
  await once(probe, 'listening').catch(({ code }) => {
    throw new Error(`Port ${port} is not free (${code}). Choose another with: npm run couchdb -- --port NUMBER`);
  });
  await once(probe.close(), 'close');
}

/** Generates the passwords on the first run, so that the URL is the same in later runs. */
function loadPasswords(directory) {
  const path = join(directory, 'passwords.json');
  mkdirSync(directory, { recursive: true });
  if (!existsSync(path))
    writeFileSync(path, JSON.stringify({ admin: randomUUID(), user: randomUUID() }), { mode: 0o600 });
  return readJson(path);
}

async function main() {
  const { values } = parseArgs({ options: OPTIONS });
  const directory = resolve(values.folder);
  const origins = [...APP_ORIGINS, ...values.origin.map((origin) => new URL(origin).origin)];
  const intervalSeconds = parseCompactionInterval(values['compact-every']);
  await assertPortIsFree(values.port);
  const passwords = loadPasswords(directory);
  const couch = await runCouchDb({
    directory,
    port: values.port,
    origins,
    admin: { name: 'admin', password: passwords.admin },
  });
  // CouchDB's own thresholds rarely compact a small database, so deleted content would stay readable in old revisions.
  const compactDatabases = () =>
    couch.compactDatabases().catch(({ message }) => console.error(`Compaction failed: ${message}`));
  const compactionTimer = setInterval(compactDatabases, intervalSeconds * 1000).unref();
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => {
      clearInterval(compactionTimer);
      return couch.stop();
    });
  }

  const user = { name: 'me', password: passwords.user };
  await couch.addUser(user);
  await couch.addDatabase('chats', user);
  await compactDatabases();
  console.log(`CouchDB is running. Ctrl+C stops it.

  Address    ${couch.url}/chats
  User       ${user.name}
  Password   ${user.password}
  In one     ${couch.url.replace('//', `//${user.name}:${user.password}@`)}/chats

It allows pages from ${origins.join(', ')}.
It compacts each database every ${intervalSeconds} seconds.
Its data and the administrator's password are in ${directory}.`);
}

await main().catch((error) => {
  console.error(error.message);
  process.exit(1);
});
