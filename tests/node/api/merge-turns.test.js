// How changes from another device affect a paused turn, and which branch is active after a merge.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MINUTE, createBackend, transferExport, sendChanges, withClock } from './devices.js';
import { createToolCall } from './model.js';
import { createChat, getHistory, openStore, assertRejects, seedMessages, getTexts, createTool } from './support.js';

async function createPausedTurn() {
  const executions = [];
  const tools = { book: createTool(() => executions.push('book'), { needsApproval: true }) };
  const laptop = await createChat({ tools }, { id: 'a' });
  await seedMessages(laptop.session, 2);
  laptop.model.reply([createToolCall('book')]);
  await laptop.session.send('Book the room.');
  const phone = await openStore({ tools });
  await sendChanges(laptop, phone);
  phone.session = await phone.sessions.get('a');
  const [request, reply] = (await getHistory(phone.session)).slice(-2);
  return { laptop, phone, request, reply, executions };
}

const INVALIDATING_EDITS = {
  'replacing the request': ({ phone, request }) => phone.session.updateMessage(request.id, { content: 'Cancel it.' }),
  'deleting the request': ({ phone, request }) => phone.session.deleteMessage(request.id),
  'replacing the reply': ({ phone, reply }) => phone.session.updateMessage(reply.id, { content: 'No booking.' }),
  'deleting the reply': ({ phone, reply }) => phone.session.deleteMessage(reply.id),
};

for (const [name, applyEdit] of Object.entries(INVALIDATING_EDITS)) {
  for (const [transport, transfer] of Object.entries({ changes: sendChanges, file: transferExport })) {
    test(`${name} on another device declines the pending call: ${transport}`, async () => {
      const paused = await createPausedTurn();
      const { laptop, phone, executions } = paused;
      await applyEdit(paused);
      await transfer(phone, laptop);
      assert.deepEqual(laptop.session.pendingToolCalls, []);
      await assertRejects(laptop.session.resolveToolCall('call', { approved: true }), 'not-found');
      assert.deepEqual(executions, []);
      assert.deepEqual(await getTexts(laptop.session), await getTexts(phone.session));
    });
  }
}

test('a pin, metadata or an edit of an earlier message on another device keeps the call pending', async () => {
  const { laptop, phone, request, executions } = await createPausedTurn();
  await phone.session.pin(request.id);
  await phone.session.updateMessage(request.id, { metadata: { starred: true } });
  await phone.session.updateMessage('m0', { content: 'Hello.' });
  await sendChanges(phone, laptop);
  await laptop.session.resolveToolCall('call', { approved: true });
  assert.deepEqual(executions, ['book']);
});

for (const pageSize of [1, Infinity]) {
  test(`a new device's greeting does not hide the history, but the user's message does: page size ${pageSize}`, async () => {
    const laptop = await createChat({}, { id: 'a' });
    await laptop.session.append([{ role: 'assistant', content: 'Welcome.' }]);
    await seedMessages(laptop.session, 2);
    const expectedTexts = await getTexts(laptop.session);
    const server = createBackend({ pageSize });
    const phone = await createChat({}, { id: 'a' });
    const greeting = ['Welcome.', 'How can I help?'].map((content) => ({ role: 'assistant', content }));
    await withClock(MINUTE, () => phone.session.append(greeting));
    await server.syncUntilIdle(phone, laptop);
    for (const { session } of [laptop, phone]) assert.deepEqual(await getTexts(session), expectedTexts);

    const tablet = await createChat({}, { id: 'a' });
    await withClock(2 * MINUTE, () => tablet.session.append([greeting[0], { role: 'user', content: 'New topic.' }]));
    await server.syncUntilIdle(tablet, laptop);
    assert.deepEqual(await getTexts(laptop.session), ['Welcome.', 'New topic.']);
  });
}
