// Three Chromium profiles make random changes, while connections fail, a browser is killed and the server restarts.
// `CHATFOLD_SEEDS=10` runs more seeds, and `CHATFOLD_SEEDS=1@77` only the seed 77. Timing is not seeded.
import assert from 'node:assert/strict';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { launchKillableBrowser } from '../browser/storage/killable-browser.js';
import { MINUTE, YEAR } from '../node/api/devices.js';
import { getMarker, findMarkers, createRange } from '../node/api/support.js';
import { createRng, parseSeeds } from '../node/merging/rng.js';
import { openDevice, startDeviceServer } from './browser.js';
import { startProxy } from './proxy.js';
import { couch, createDatabase, PASSPHRASE } from './setup.js';

const CHANGE_COUNT = 300;
const CHATS = ['chat-of-the-first', 'chat-of-each'];
const CLOCK_SKEWS_MS = { laptop: 0, phone: YEAR, tablet: -10 * MINUTE };
const KILL_INDEXES = [70, 220];
const RESTART_INDEX = 150;
/** Messages, notes and file names contain a marker. The other patterns are titles, chat ids, paths and the passphrase. */
const SECRET_PATTERN = new RegExp(`mark\\d+[xr]|Title |chat-of-|"food"|"pets"|${PASSPHRASE}`);

async function createProfile(name, { t, database, server }) {
  const directory = mkdtempSync(join(tmpdir(), 'chatfold-profile-'));
  const proxy = await startProxy(couch.url);
  const profile = { name, proxy, errors: [] };
  profile.launch = async (secret) => {
    profile.browser = await launchKillableBrowser(directory, server.url);
    profile.browser.page.on('pageerror', (error) => profile.errors.push(error));
    profile.call = await openDevice(profile.browser.page, CLOCK_SKEWS_MS[name]);
    await profile.call('start', { url: proxy.url + database.path, headers: database.headers, ...secret });
  };
  t.after(async () => {
    await Promise.all([profile.browser?.close(), proxy.close()]);
    rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  });
  await profile.launch({ passphrase: PASSPHRASE });
  return profile;
}

async function makeRandomChanges({ rng, profiles, log }) {
  await profiles[0].call('startChat', CHATS[0]);
  for (const { call } of profiles) await call('syncNow');
  for (const { call } of profiles) await call('startChat', CHATS[1]);

  const kinds = await profiles[0].call('listChangeKinds');
  const writeLog = { written: 0, removed: new Set(), paid: [] };
  const unusedKinds = new Set(kinds);
  let restarted;
  for (let changeCount = 0; changeCount < CHANGE_COUNT || unusedKinds.size > 0;) {
    const profile = rng.pick(profiles);
    if (rng.oneIn(12)) {
      const fault = rng.pick(['disconnect', 'drop write responses', null, null]);
      log.push(`${profile.name}'s proxy: ${fault ?? 'no fault'}`);
      profile.proxy.setFault(fault);
      if (!fault) await profile.browser.page.evaluate(() => dispatchEvent(new Event('online')));
    }
    const kind = rng.pick(['send', 'send', 'deleteMessage', 'compact', 'resolveToolCall', ...kinds]);
    const chat = CHATS[Number(rng.oneIn(4))];
    log.push(`${profile.name} in ${chat}: ${kind}`);
    const { details, written, removed, paid } = await profile.call('makeChange', {
      kind,
      chat,
      seed: 1 + rng.nextInt(1e9),
      written: writeLog.written,
    });
    log.push(...[log.pop()].flatMap((entry) => (details ? `${entry} ${details}` : [])));
    Object.assign(writeLog, {
      written,
      removed: new Set([...writeLog.removed, ...removed]),
      paid: [...writeLog.paid, ...paid],
    });
    if (!details) continue;
    unusedKinds.delete(kind);
    changeCount++;
    if (changeCount === RESTART_INDEX) restarted = couch.restart();
    if (KILL_INDEXES.includes(changeCount)) {
      log.push(`${profile.name} is killed`);
      await profile.browser.kill();
      await profile.launch({});
    }
  }
  await restarted;
  return writeLog;
}

async function checkConvergence({ profiles }, { written, removed, paid }) {
  for (const { proxy } of profiles) proxy.setFault(null);
  for (const { call } of [...profiles, ...profiles]) await call('syncNow');
  const [expected, ...others] = await Promise.all(profiles.map(({ call }) => call('exportAll')));
  for (const other of others) assert.deepEqual(other.split('\n'), expected.split('\n'));
  assert.deepEqual(
    [...removed].filter((text) => text && (expected.includes(text) || expected.includes(btoa(text)))),
    [],
  );
  assert.equal(new Set(paid).size, paid.length, 'A call ran twice');

  for (const { call, errors } of profiles) {
    assert.deepEqual([(await call('getStatus')).error, errors], [null, []]);
    await call('stop');
  }
  const remainingTexts = (await profiles.at(-1).call('readAllTexts')).filter((text) => findMarkers(text).length > 0);
  assert.deepEqual(
    remainingTexts.sort(),
    createRange(0, written)
      .map(getMarker)
      .filter((text) => !removed.has(text))
      .sort(),
  );
  return expected;
}

/** Decodes base64, so that text which is encoded but not encrypted is detected. */
const decodeBase64Runs = (text) =>
  text.replace(/[\w+/]{40,4000}/g, (run) => Buffer.from(run, 'base64').toString('latin1'));

function checkSecrecy({ profiles, database }, exported) {
  const paths = readdirSync(couch.dataDirectory, { recursive: true }).map((name) => join(couch.dataDirectory, name));
  const files = paths
    .filter((path) => path.includes(database.user.name) && statSync(path).isFile())
    .map((path) => readFileSync(path, 'latin1'));
  const requests = profiles.flatMap(({ proxy }) => proxy.requests);
  assert.match(decodeBase64Runs(btoa(exported)), SECRET_PATTERN);
  for (const texts of [files, requests]) {
    assert.ok(texts.some((text) => text.includes('chatfold:setup')) && texts.join().length > exported.length / 2);
    assert.deepEqual(
      texts.flatMap((text) => SECRET_PATTERN.exec(decodeBase64Runs(text))?.[0] ?? []),
      [],
    );
  }
}

for (const seed of parseSeeds(process.env.CHATFOLD_SEEDS ?? '1')) {
  test(
    `three profiles converge, lose no message, restore no deleted one and send no plaintext: seed ${seed}`,
    { timeout: 600_000 },
    async (t) => {
      const database = await createDatabase();
      const server = await startDeviceServer();
      t.after(server.close);
      const profiles = await Promise.all(
        Object.keys(CLOCK_SKEWS_MS).map((name) => createProfile(name, { t, database, server })),
      );
      const scenario = { rng: createRng(seed), database, profiles, log: [] };
      try {
        checkSecrecy(scenario, await checkConvergence(scenario, await makeRandomChanges(scenario)));
      } catch (error) {
        console.error([`CHATFOLD_SEEDS=1@${seed} changeCount these changes:`, ...scenario.log].join('\n'));
        throw error;
      }
    },
  );
}
