import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { startSync } from 'chatfold/sync';
import { createBasicAuthHeaders } from '../../scripts/lib/couchdb.js';
import { fromRoot } from '../../scripts/lib/project.js';
import { openStore } from '../node/api/support.js';
import { findFreePort } from '../support/process.js';

test(
  'npm run couchdb prints a URL that syncs, compacts deleted revisions, and allows only the app',
  { timeout: 240_000 },
  async (t) => {
    const directory = mkdtempSync(join(tmpdir(), 'chatfold-command-'));
    const port = await findFreePort();
    const args = [fromRoot('scripts/couchdb.js'), '--port', port, '--folder', directory, '--compact-every', 1];
    const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
    const exited = once(child, 'exit');
    t.after(async () => {
      child.kill();
      await exited;
      rmSync(directory, { recursive: true, force: true });
    });
    const [printed] = await Promise.race([once(child.stdout, 'data'), exited]);
    const [url] = /http:\/\/me:\S+/.exec(printed);

    const { sessions } = await openStore();
    const sync = await startSync(sessions, { url, passphrase: 'words' });
    t.after(sync.stop);
    await (await sessions.start({ id: 'a' })).append([{ role: 'user', content: 'The door code is 8812.' }]);
    await sync.syncNow();
    const { origin, pathname, username, password } = new URL(url);
    const headers = createBasicAuthHeaders({ name: username, password });
    const fetchAsUser = (path) => fetch(origin + pathname + path, { headers });
    const { rows } = await (await fetchAsUser('/_all_docs')).json();
    const paths = rows.filter(({ id }) => id !== 'chatfold:setup').map(({ id, value }) => `/${id}?rev=${value.rev}`);
    const readStatuses = async () =>
      new Set(await Promise.all(paths.map(async (path) => (await fetchAsUser(path)).status)));
    assert.deepEqual(await readStatuses(), new Set([200]));
    await sessions.delete('a');
    await sync.syncNow().finally(sync.stop);
    for (let attempt = 0; attempt < 300 && (await readStatuses()).has(200); attempt++) await sleep(100);
    assert.deepEqual(await readStatuses(), new Set([404]));

    const getAllowedOrigin = async (origin) =>
      (await fetch(`http://127.0.0.1:${port}/`, { headers: { origin } })).headers.get('access-control-allow-origin');
    assert.deepEqual(
      [await getAllowedOrigin('http://localhost:4173'), await getAllowedOrigin('https://other.example')],
      ['http://localhost:4173', null],
    );
    assert.match(spawnSync(process.execPath, args, { encoding: 'utf8' }).stderr, /is not free.*--port/);
  },
);
