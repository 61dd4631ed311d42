// Imports a generated ChatGPT export in Chromium, and times the longest stall of the page, beside JSON.parse.
// Then imports a zip of photos, and measures the wasm's memory.
// Usage: npm run bench:import [-- MEGABYTES]
import { randomBytes } from 'node:crypto';
import { appendFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { strToU8, Zip, ZipDeflate, ZipPassThrough } from 'fflate';
import { createChatGptChat } from '../node/import/fixtures.js';
import { bundleScript, createHtmlPage, startBrowser } from '../support/browser.js';

const MEGABYTES = Number(process.argv[2] ?? 300);
const MAX_STALL_MS = 100;
const MAX_WASM_MB = 32;
const PHOTO_COUNT = 250;
const PHOTO_BYTES = 3_000_000;

let state = 1;
const nextRandom = () => (state = (state * 48271) % 2147483647) / 2147483647;
const vocabulary = Array.from({ length: 30_000 }, (_, n) =>
  (n * 7919 + 40).toString(26).replace(/\d/g, (d) => 'qrstuvwxyz'[d]),
);
/** Words follow Zipf's law, as in real text. */
const generateText = (wordCount) =>
  Array.from({ length: wordCount }, () => vocabulary[Math.floor(vocabulary.length ** nextRandom()) - 1]).join(' ');

/** Most chats are short, and one in 500 has 1,000 messages. */
function generateChat(number) {
  const length = number % 500 === 499 ? 1000 : 2 * Math.ceil(30 * nextRandom() ** 2);
  const ids = Array.from({ length }, () => crypto.randomUUID());
  const createMessageFields = () => ({
    update_time: null,
    status: 'finished_successfully',
    end_turn: true,
    weight: 1,
    metadata: { citations: [], content_references: [], model_slug: 'model', request_id: crypto.randomUUID() },
  });
  const nodes = ids.map((id, n) => [
    id,
    ids[n - 1] ?? 'root',
    n % 2 ? 'assistant' : 'user',
    generateText(n % 2 ? 350 : 40),
    createMessageFields(),
  ]);
  return { chat: createChatGptChat(crypto.randomUUID(), nodes), length };
}

const createZipWriter = (path) =>
  new Zip((error, bytes) => {
    if (error) throw error;
    appendFileSync(path, bytes);
  });

/** One chat, with a photo in each question. Noise compresses as badly as a photo does. */
function writePhotos(path) {
  const zip = createZipWriter(path);
  const addEntry = (name, bytes) => {
    const entry = new ZipPassThrough(name);
    zip.add(entry);
    entry.push(bytes, true);
  };
  const nodes = Array.from({ length: PHOTO_COUNT }, (_, n) => {
    const fileId = `file_${randomBytes(16).toString('hex')}`;
    addEntry(`${fileId}.dat`, Buffer.concat([Buffer.from([0xff, 0xd8, 0xff]), randomBytes(PHOTO_BYTES)]));
    const question = {
      content_type: 'multimodal_text',
      parts: [{ asset_pointer: `sediment://${fileId}` }, generateText(10)],
    };
    return [
      [`q${n}`, n ? `a${n - 1}` : 'root', 'user', question],
      [`a${n}`, `q${n}`, 'assistant', generateText(100)],
    ];
  });
  addEntry('conversations.json', strToU8(JSON.stringify([createChatGptChat('photos', nodes.flat())])));
  zip.end();
}

function writeExport(directory) {
  const paths = { JSON: join(directory, 'conversations.json'), Zip: join(directory, 'export.zip') };
  const zip = createZipWriter(paths.Zip);
  const entry = new ZipDeflate('conversations.json', { level: 1 });
  zip.add(entry);
  const totals = { chats: 0, messages: 0, bytes: 0 };
  const writeText = (text, isLast = false) => {
    appendFileSync(paths.JSON, text);
    entry.push(strToU8(text), isLast);
    totals.bytes += text.length;
  };
  while (totals.bytes < MEGABYTES * 1e6) {
    const { chat, length } = generateChat(totals.chats);
    writeText((totals.chats++ === 0 ? '[' : ',') + JSON.stringify(chat));
    totals.messages += length;
  }
  writeText(']', true);
  zip.end();
  return { paths, totals };
}

/** Runs in the page. */
async function measureImport(onlyParse) {
  const modules = await Promise.all(['chatfold', 'chatfold/import', '/probes.js'].map((name) => import(name)));
  const { openSessions, importChats, longestStall, wasmMegabytes } = Object.assign({}, ...modules);
  const [file] = document.querySelector('input').files;
  const metrics = {};
  metrics.wasm = await wasmMegabytes(async () => {
    const sessions = await openSessions();
    metrics.stall = await longestStall(async () => {
      const start = performance.now();
      const { messages, skipped } = onlyParse ? JSON.parse(await file.text()) : await importChats(sessions, file);
      Object.assign(metrics, { ms: performance.now() - start, messages, skipped });
    });
  });
  return metrics;
}

async function measureInNewBrowser(path, onlyParse = false) {
  const routes = {
    '/': createHtmlPage('<input type="file">'),
    '/probes.js': await bundleScript({ file: 'tests/bench/store-probes.js' }),
  };
  const browser = await startBrowser({ persistent: true, routes });
  try {
    const page = await browser.newPage();
    await page.setInputFiles('input', path);
    return await page.evaluate(measureImport, onlyParse);
  } finally {
    await browser.close();
  }
}

const printRow = (name, { ms, stall, wasm }, ratio) =>
  console.log(
    `| ${name} | ${(ms / 1000).toFixed(1)} | ${ratio?.toFixed(1) ?? ''} | ${Math.round(stall)} | ${wasm.toFixed(1)} |`,
  );

async function benchmarkImport(name, path, expected, baseline) {
  const metrics = await measureInNewBrowser(path);
  const { ms, stall, wasm, messages, skipped } = metrics;
  const ratio = baseline && ms / baseline.ms;
  printRow(name, metrics, ratio);
  if (messages !== expected || skipped.length > 0)
    throw new Error(`${messages} of ${expected} messages were imported. ${JSON.stringify(skipped)}`);
  if (stall > MAX_STALL_MS || wasm > MAX_WASM_MB) process.exitCode = 1;
}

const directory = mkdtempSync(join(tmpdir(), 'chatfold-import-'));
try {
  const { paths, totals } = writeExport(directory);
  console.log(`${Math.round(totals.bytes / 1e6)} MB, ${totals.chats} chats, ${totals.messages} messages\n`);
  console.log(
    '| Work | Seconds | Times `JSON.parse` | Longest stall, ms | Wasm memory, MB |\n| --- | --- | --- | --- | --- |',
  );
  const baseline = await measureInNewBrowser(paths.JSON, true);
  printRow('`JSON.parse` alone, storing nothing', baseline, 1);
  await benchmarkImport('`importChats`, JSON', paths.JSON, totals.messages, baseline);
  await benchmarkImport('`importChats`, zip', paths.Zip, totals.messages, baseline);
  const photos = join(directory, 'photos.zip');
  writePhotos(photos);
  await benchmarkImport(
    `\`importChats\`, a zip with ${PHOTO_COUNT} photos of ${PHOTO_BYTES / 1e6} MB`,
    photos,
    2 * PHOTO_COUNT,
  );
} finally {
  rmSync(directory, { recursive: true, force: true });
}
