// Times chatfold/sync against PouchDB, which replicates a document for each message, with one CouchDB on loopback.
// Usage: npm run bench:sync [-- download | live]
import { fromRoot } from '../../scripts/lib/project.js';
import { bundleScript, launchChromium, startServer } from '../support/browser.js';
import { startCouchDb } from '../support/couchdb.js';
import { mapSequentially, computeMedian, computeMedians, sleep, sampleInterleaved } from './utilities.js';

const MESSAGE_COUNT = 20_000;
const [BASELINE, TUNED_BASELINE] = ['PouchDB', 'PouchDB, batches of 1,000'];
const MAX_STALL_MS = 100;
const MAX_LATENCY_MS = 1000;

const formatInteger = (value) => Math.round(value).toLocaleString('en');
const printRow = (...cells) => console.log(`| ${cells.join(' | ')} |`);
function printHeader(...columns) {
  console.log();
  printRow(...columns);
  printRow(...columns.map(() => '---'));
}

function checkLimit(value, limit, label) {
  if (value < limit) return;
  console.error(`Not under ${limit} ms: ${label}`);
  process.exitCode = 1;
}

const script = await bundleScript({
  file: fromRoot('tests/bench/sync-page.js'),
  external: ['chatfold', 'chatfold/*'],
  define: { global: 'globalThis' },
});
const [couch, server] = [await startCouchDb(), await startServer({ routes: { '/bench.js': script } })];

async function createDatabase() {
  const { url, headers } = await couch.createDatabase();
  return { url, headers };
}

/** Calls `callback` with a function that calls the page's exports in a new browser profile. */
async function withProfile(callback) {
  const { context, close } = await launchChromium({ persistent: true });
  const [page] = context.pages();
  await page.goto(server.url);
  const callInPage = (...values) =>
    page.evaluate(async ([name, ...rest]) => (await import('/bench.js'))[name](...rest), values);
  return callback(callInPage).finally(close);
}

const callInNewProfile = (...values) => withProfile((callInPage) => callInPage(...values));

async function benchmarkDownload() {
  const subjects = {};
  printHeader('The first device sends 20,000 messages', 'Time, ms', 'Longest stall, ms');
  for (const [subjectName, chats] of Object.entries({ 'chatfold, one chat': 1, 'chatfold, 200 chats of 100': 200 })) {
    const database = await createDatabase();
    const { ms, stall } = await callInNewProfile('uploadChats', database, chats, MESSAGE_COUNT / chats);
    printRow(subjectName, formatInteger(ms), formatInteger(stall));
    subjects[subjectName] = ['downloadChats', database, MESSAGE_COUNT];
  }
  const rows = await createDatabase();
  await callInNewProfile('uploadDocuments', rows, MESSAGE_COUNT);
  subjects[BASELINE] = ['downloadDocuments', rows, MESSAGE_COUNT, {}];
  subjects[TUNED_BASELINE] = ['downloadDocuments', rows, MESSAGE_COUNT, { batch_size: 1000 }];

  const samples = await sampleInterleaved(subjects, 3, (values) => callInNewProfile(...values));
  const times = computeMedians(samples, 'ms');
  printHeader(
    'A new device gets them',
    'Time, ms',
    'Times as fast as PouchDB',
    'As with batches of 1,000',
    'Longest stall, ms',
  );
  for (const [subjectName, all] of Object.entries(samples)) {
    const stall = Math.max(...all.map((sample) => sample.stall));
    printRow(
      subjectName,
      formatInteger(times[subjectName]),
      ...[BASELINE, TUNED_BASELINE].map((baseline) => (times[baseline] / times[subjectName]).toFixed(1)),
      formatInteger(stall),
    );
    if (subjectName.startsWith('chatfold')) checkLimit(stall, MAX_STALL_MS, `the longest stall of ${subjectName}`);
  }
}

async function benchmarkLatency(sender, receiver) {
  const subjects = { 'chatfold, 200 stored': 200, 'chatfold, 200,000 stored': 200_000, 'PouchDB, 200 stored': null };
  await mapSequentially(subjects, async (length, name) => {
    const database = await createDatabase();
    if (!length) await sender('uploadDocuments', database, 200);
    await sender(length ? 'startLiveSync' : 'startLivePouchSync', name, database, length);
    await receiver(length ? 'startLiveSync' : 'startLivePouchSync', name, database);
    await receiver('recordReceiveTimes', name);
  });
  const getTotalTraffic = async (name, field) =>
    (await sender('getTraffic', name, field)) + (await receiver('getTraffic', name, field));
  // The browsers and the server compact their files after this many writes.
  await sleep(10_000);
  const samples = await sampleInterleaved(subjects, 21, async (_, round, name) => {
    const [requests, bytes] = [await getTotalTraffic(name, 'requests'), await getTotalTraffic(name, 'bytes')];
    const { content, sentAt } = await sender('writeMessage', name);
    let receivedAt;
    for (let pollCount = 0; !receivedAt; pollCount++) {
      if (pollCount === 100) throw new Error(`A message did not arrive: ${name}.`);
      await sleep(500);
      receivedAt = await receiver('getReceiveTime', content);
    }
    return {
      ms: receivedAt - sentAt,
      requests: (await getTotalTraffic(name, 'requests')) - requests,
      bytes: (await getTotalTraffic(name, 'bytes')) - bytes,
    };
  });
  printHeader('One new message', 'Median, ms', 'Slowest of 21, ms', 'Requests', 'Bytes of their bodies');
  for (const [name, all] of Object.entries(samples)) {
    const [times, formatMedian] = [
      all.map(({ ms }) => ms),
      (field) => (subjects[name] ? formatInteger(computeMedian(all.map((sample) => sample[field]))) : ''),
    ];
    printRow(
      name,
      formatInteger(computeMedian(times)),
      formatInteger(Math.max(...times)),
      formatMedian('requests'),
      formatMedian('bytes'),
    );
    if (subjects[name]) checkLimit(computeMedian(times), MAX_LATENCY_MS, name);
  }
}

const GROUPS = {
  download: benchmarkDownload,
  live: () => withProfile((sender) => withProfile((receiver) => benchmarkLatency(sender, receiver))),
};

try {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(GROUPS)) {
    if (!Object.hasOwn(GROUPS, name))
      throw new Error(`The benchmark must be one of ${Object.keys(GROUPS).join(', ')}, got "${name}".`);
    await GROUPS[name]();
  }
} finally {
  await Promise.all([couch.stop(), server.close()]);
}
