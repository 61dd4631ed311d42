// Wasm memory and stalls of the main thread in a chat that is full of photos.
import { openSessions } from 'chatfold';
import { measureLongestStall, measureWasmMegabytes } from './store-probes.js';
import { assertCount, mapSequentially, generateText, REPLY } from './utilities.js';

const PHOTO_COUNT = 100;
const PHOTO_BYTES = 3_000_000;

/** Returns a file part of random bytes, which are incompressible like a photo. */
function createPhoto() {
  const bytes = new Uint8Array(PHOTO_BYTES);
  const maxRandomBytes = 65_536;
  for (let offset = 0; offset < bytes.length; offset += maxRandomBytes)
    crypto.getRandomValues(bytes.subarray(offset, offset + maxRandomBytes));
  return { type: 'file', mediaType: 'image/jpeg', blob: new Blob([bytes], { type: 'image/jpeg' }) };
}

const createQuestion = () => [{ type: 'text', text: `Holiday ${generateText(100)}` }, createPhoto()];
const getFileParts = (messages) => messages.flatMap(({ parts }) => parts).filter(({ type }) => type === 'file');

async function storePhotos() {
  const sessions = await openSessions({ name: 'photos' });
  // With no context window nothing is compacted, so a request contains the maximum count of photos.
  const session = await sessions.start({ id: 'chat' });
  for (let stored = 0; stored < PHOTO_COUNT; stored++) {
    await session.append([
      { role: 'user', content: createQuestion() },
      { role: 'assistant', content: REPLY },
    ]);
  }
  await sessions.close();
}

async function measureStalls() {
  let sentPhotoCount, session;
  function client({ messages }) {
    sentPhotoCount = getFileParts(messages.slice(-1)).filter(({ url }) => url.length > PHOTO_BYTES).length;
    return REPLY;
  }
  const sessions = await openSessions({ name: 'photos', client });
  const question = createQuestion();
  const scenarios = {
    async opening() {
      session = await sessions.get('chat');
      assertCount(getFileParts(session.getSnapshot().messages).length, 25, 'photos');
    },
    async paging() {
      while (session.getSnapshot().hasEarlier) await session.loadEarlier();
      assertCount(getFileParts(session.getSnapshot().messages).length, PHOTO_COUNT, 'photos');
    },
    async searching() {
      assertCount((await sessions.search('holiday')).length, 20, 'hits');
    },
    async 'a turn that adds one'() {
      await session.send(question);
      assertCount(sentPhotoCount, 1, 'new photo in the request');
    },
  };
  return mapSequentially(scenarios, measureLongestStall).finally(() => sessions.close());
}

export async function benchmarkPhotos() {
  let stalls;
  const storing = await measureWasmMegabytes(storePhotos);
  const using = await measureWasmMegabytes(async () => (stalls = await measureStalls()));
  const toStallRow = ([scenario, value]) => ({
    work: `Longest stall, 100 photos: ${scenario}`,
    limit: 100,
    value,
    unit: 'ms',
  });
  return [
    { work: 'Wasm memory: store 100 photos of 3 MB', limit: 32, value: storing, unit: 'MB' },
    { work: 'Wasm memory: open, page, search and chat with them', limit: 32, value: using, unit: 'MB' },
    ...Object.entries(stalls).map(toStallRow),
  ];
}
