// Finds or installs CouchDB, and runs it on the loopback interface with its data in one directory.
import { existsSync, mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { findProgram, findOnPath, runProgram } from './programs.js';
import { fromRoot } from './project.js';
import { startService } from './service.js';

const AUTHENTICATION_HANDLERS = ['jwt', 'cookie', 'default']
  .map((kind) => `{chttpd_auth, ${kind}_authentication_handler}`)
  .join(', ');

const getCondaLauncher = (prefix) => join(prefix, 'lib/couchdb/bin/couchdb');

export function ensureCouchDb() {
  const prefix = fromRoot('.cache/couchdb');
  const defaultPaths = [getCondaLauncher(prefix), '/opt/couchdb/bin/couchdb'];
  if (
    !process.env.COUCHDB_PATH &&
    !findOnPath('couchdb') &&
    !defaultPaths.some(existsSync) &&
    findOnPath('micromamba')
  ) {
    const toStderr = { stdio: ['ignore', process.stderr, process.stderr] };
    runProgram(
      'micromamba',
      ['create', '--yes', '--quiet', '--prefix', prefix, '--channel', 'conda-forge', 'couchdb'],
      toStderr,
    );
  }
  const installHint = 'CouchDB 3 from https://couchdb.apache.org, or micromamba to have it installed for you';
  const launcher = realpathSync(
    findProgram({ envVariable: 'COUCHDB_PATH', names: ['couchdb'], defaultPaths, installHint }),
  );
  // The launcher that conda-forge puts on PATH does not find its own release.
  const releaseLauncher = getCondaLauncher(join(dirname(launcher), '..'));
  return existsSync(releaseLauncher) ? releaseLauncher : launcher;
}

export const createBasicAuthHeaders = ({ name, password }) => ({
  authorization: `Basic ${btoa(`${name}:${password}`)}`,
});

const toIni = (sections) =>
  Object.entries(sections)
    .flatMap(([name, values]) => [`[${name}]`, ...Object.entries(values).map(([key, value]) => `${key} = ${value}`)])
    .join('\n');

function createAdminClient(url, account) {
  /** Returns the response's JSON. Throws for an error status other than `allowedStatus`. */
  async function requestAsAdmin(method, path, body, allowedStatus) {
    const headers = { ...createBasicAuthHeaders(account), 'content-type': 'application/json' };
    const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
    if (response.ok || response.status === allowedStatus) return response.json();
    throw new Error(`${method} ${path} returned ${response.status}: ${await response.text()}`);
  }
  // Both functions succeed if the user or the database exists.
  const addUser = (user) =>
    requestAsAdmin('PUT', `/_users/org.couchdb.user:${user.name}`, { ...user, type: 'user', roles: [] }, 409);
  async function addDatabase(name, owner) {
    await requestAsAdmin('PUT', `/${name}`, undefined, 412);
    await requestAsAdmin('PUT', `/${name}/_security`, { members: { names: [owner.name] } });
  }
  /** Starts a compaction of each database, which removes the content of overwritten revisions. */
  async function compactDatabases() {
    for (const name of await requestAsAdmin('GET', '/_all_dbs'))
      await requestAsAdmin('POST', `/${encodeURIComponent(name)}/_compact`, undefined, 404);
  }
  return { requestAsAdmin, addUser, addDatabase, compactDatabases };
}

/** Starts CouchDB. `origins` are the origins that CORS allows. `admin` is `{ name, password }`. */
export async function runCouchDb({ directory, port, origins, admin }) {
  const program = ensureCouchDb();
  const releaseDirectory = join(dirname(program), '..');
  const [data, settings, vmArgs] = ['data', 'local.ini', 'vm.args'].map((name) => join(directory, name));
  mkdirSync(data, { recursive: true });
  // Ciphertext does not compress.
  const sections = {
    couchdb: { single_node: true, file_compression: 'none', database_dir: data, view_index_dir: data },
    smoosh: { state_dir: data },
    log: { level: 'warning' },
    chttpd: { port, bind_address: '127.0.0.1', enable_cors: true, authentication_handlers: AUTHENTICATION_HANDLERS },
    jwt_auth: { required_claims: 'exp' },
    cors: {
      origins: origins.join(', '),
      credentials: true,
      headers: 'accept, authorization, content-type',
      max_age: 7200,
    },
    admins: { [admin.name]: admin.password },
  };
  writeFileSync(settings, `${toIni(sections)}\n`);
  // With no node name it opens no cluster port. The `+sbwt` flags turn off the schedulers' busy waiting.
  writeFileSync(vmArgs, '+Bd -noinput\n+sbwt none\n+sbwtdcpu none\n+sbwtdio none\n');

  const url = `http://127.0.0.1:${port}`;
  const env = {
    ...process.env,
    PATH: [join(releaseDirectory, '../../bin'), process.env.PATH].join(delimiter),
    COUCHDB_ARGS_FILE: vmArgs,
    ERL_CRASH_DUMP: join(directory, 'erl_crash.dump'),
  };
  const args = ['-couch_ini', join(releaseDirectory, 'etc/default.ini'), settings];
  // The server responds shortly before it has created `_users`.
  const { stop } = await startService(program, args, {
    readyUrl: `${url}/_users`,
    readyHeaders: createBasicAuthHeaders(admin),
    env,
  });
  return { url, stop, ...createAdminClient(url, admin) };
}
