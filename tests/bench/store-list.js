// A list of 1,000 chats with previews, compared with reading the same headers from Dexie and raw IndexedDB.
import { openSessions } from 'chatfold';
import { storeAdapters } from './store-adapters.js';
import { assertCount, generateMessages, generateText, measureMedians, measureMs } from './utilities.js';

const CHAT_COUNT = 1000;

async function populateChatfold() {
  const sessions = await openSessions({ name: 'list-chatfold' });
  for (let index = 0; index < CHAT_COUNT; index++) {
    const session = await sessions.start({ title: generateText(30), metadata: { folder: `folder-${index % 10}` } });
    await session.append(generateMessages(2));
  }
  await sessions.close();
  const reader = await openSessions({ name: 'list-chatfold' });
  return async () => (await reader.list({ limit: CHAT_COUNT })).sessions;
}

async function populateBaseline(name, headers) {
  const store = await storeAdapters[name](`list-${name}`);
  // One at a time, as an app creates chats.
  for (const header of headers.toReversed()) await store.putHeader(header);
  return store.list;
}

export async function benchmarkList() {
  const chatfold = await populateChatfold();
  const headers = await chatfold();
  const readers = {
    chatfold,
    dexie: await populateBaseline('dexie', headers),
    raw: await populateBaseline('raw', headers),
  };
  const times = await measureMedians(readers, 41, (read) =>
    measureMs(async () =>
      assertCount((await read()).filter(({ preview }) => preview.length === 200).length, CHAT_COUNT, 'previews'),
    ),
  );
  return [{ work: 'List 1,000 chats with previews', times }];
}
