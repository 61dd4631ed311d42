// The page's side of the contract suite.
import { openSessions } from 'chatfold';
import { withFixture } from '../../../fixtures/copies.js';
import { createRange, readAndVerifyChat } from '../assertions.js';
import { createScriptedModel } from '../model.js';
import { CASES } from './cases.js';
import { FIXTURE_CASES } from './upgrade.js';

export async function runCase(storage, title) {
  const [name, connections] = [`${storage}: ${title}`, []];
  async function open(options) {
    connections.push(await openSessions({ name, storage, client: createScriptedModel(), ...options }));
    return connections.at(-1);
  }
  const closeAll = () => Promise.all(connections.map((sessions) => sessions.close()));
  const sessions = await open();
  const reopen = async () => (storage === 'memory' ? sessions : closeAll().then(() => open()));
  await CASES[storage][title]({ sessions, name, open, reopen }).finally(closeAll);
}

export async function runUpgradeCase(title, fixture) {
  await withFixture(fixture, FIXTURE_CASES[fixture.name][title]);
}

async function readLatestChatState(sessions) {
  const session = await sessions.latest();
  const { request } = await session.preview('Next');
  const { summary, usage, settings } = session;
  return { summary, usage, settings, request, messages: await readAndVerifyChat(sessions, session.id) };
}

/** Chats until a small window overflows. Leaves the connection open, as a page that is reloaded does. */
export async function chatAndCompact() {
  const sessions = await openSessions({ client: createScriptedModel() });
  const session = await sessions.start({ contextWindow: 1000 });
  for (const turn of createRange(0, 40)) await session.send(`${'Some words. '.repeat(10)}item${turn}x`);
  await session.compact({ throughMessageId: (await session.send('Last')).reply.id });
  return readLatestChatState(sessions);
}

export async function resumeChat() {
  const sessions = await openSessions({ client: createScriptedModel() });
  const state = await readLatestChatState(sessions);
  return { state, reply: (await (await sessions.latest()).send('Next')).reply.text };
}
