import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createBasicAuthHeaders, runCouchDb } from '../../scripts/lib/couchdb.js';
import { findFreePort } from './process.js';

/** Starts a temporary CouchDB on a free loopback port, which allows every origin. */
export async function startCouchDb() {
  const directory = mkdtempSync(join(tmpdir(), 'chatfold-couchdb-'));
  const settings = {
    directory,
    port: await findFreePort(),
    origins: ['*'],
    admin: { name: 'admin', password: randomUUID() },
  };
  let service = await runCouchDb(settings);
  const { url, requestAsAdmin, addUser, addDatabase } = service;

  return {
    url,
    dataDirectory: join(directory, 'data'),
    adminHeaders: createBasicAuthHeaders(settings.admin),
    requestAsAdmin,
    /** Creates a user and their database. `url` and `headers` are options for `startSync`. */
    async createDatabase() {
      const user = { name: `user-${randomUUID()}`, password: randomUUID() };
      const path = `/${user.name}`;
      const createWithOwner = () => addDatabase(user.name, user);
      await addUser(user);
      await createWithOwner();
      async function recreate(attemptCount = 5) {
        await requestAsAdmin('DELETE', path);
        // A request that runs while CouchDB deletes a database can make the next database of that name unusable.
        await createWithOwner().catch((error) =>
          attemptCount > 1 ? recreate(attemptCount - 1) : Promise.reject(error),
        );
      }
      return { url: url + path, path, headers: createBasicAuthHeaders(user), user, recreate };
    },
    /** Kills the server, calls `whileStopped`, and restarts it with the same port and files. */
    async restart(whileStopped) {
      await service.stop('SIGKILL');
      await whileStopped?.();
      service = await runCouchDb(settings);
    },
    async stop() {
      await service.stop('SIGKILL');
      rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
