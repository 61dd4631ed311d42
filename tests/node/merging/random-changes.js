// The random changes that a replica can make. Each returns a description for the log if it was applied.
import assert from 'node:assert/strict';
import { excludeSummaries } from '../../support/branches.js';
import { createToolCall } from '../api/model.js';
import { exportText, getHistory, getMarker, findMarkers, assertRejects } from '../api/support.js';

/** Returns message content with a unique marker. One in four also has the marker in a file. */
function createContent({ rng, writeLog }) {
  const text = writeLog.createText();
  if (!rng.oneIn(4)) return [{ type: 'text', text }];
  const mediaType = rng.pick(['image/png', 'text/plain']);
  return [
    { type: 'text', text },
    { type: 'file', mediaType, blob: new Blob([text]) },
  ];
}

const pickMessage = async ({ rng, session }, matches = () => true) =>
  rng.pick((await getHistory(session)).filter(matches));
const isUserMessage = ({ role }) => role === 'user';

async function pickNote({ rng, sessions, session }) {
  const sessionId = rng.pick([null, session.id]);
  const notes = await sessions.memory.list({ sessionId });
  const path = rng.pick(['food', 'pets', ...notes.map(({ path }) => path)]);
  return { path, sessionId, stored: notes.find((note) => note.path === path) };
}

export const randomChanges = {
  async send(context) {
    const content = createContent(context);
    const { reply } = await context.session.send(content);
    return `${content[0].text}, ${reply.text}`;
  },

  async append(context) {
    // Sometimes appends enough messages to fill a block.
    const length = context.rng.oneIn(12) ? 70 : 2;
    const messages = Array.from({ length }, () => ({
      role: context.rng.pick(['user', 'assistant']),
      content: createContent(context),
    }));
    await context.session.append(messages);
    return `${messages[0].content[0].text} to ${messages.at(-1).content[0].text}`;
  },

  async edit(context) {
    const message = await pickMessage(context, isUserMessage);
    if (!message) return;
    const [content, options] = [createContent(context), context.rng.pick([{}, { id: message.id }])];
    const { reply } = await context.session.edit(message.id, content, options);
    return `${message.text} to ${content[0].text}${options.id ? ' with the same id' : ''}, ${reply.text}`;
  },

  async regenerate(context) {
    const message = await pickMessage(context, isUserMessage);
    if (!message) return;
    const { reply } = await context.session.regenerate({ messageId: message.id });
    return `${message.text}, ${reply.text}`;
  },

  async switchBranch(context) {
    const message = await pickMessage(context, ({ branch }) => branch.count > 1);
    if (!message) return;
    const index = context.rng.nextInt(message.branch.count);
    await context.session.switchBranch(message.id, index);
    return `${message.text} to ${index}`;
  },

  async deleteMessage(context) {
    const message = await pickMessage(context);
    if (!message) return;
    await context.session.deleteMessage(message.id);
    if (message.role !== 'summary') context.removed.add(message.text);
    return message.text;
  },

  async pin(context) {
    const message = context.rng.pick(excludeSummaries(await getHistory(context.session)));
    if (!message) return;
    await context.session.pin(message.id, !message.pinned);
    return `${message.text} ${!message.pinned}`;
  },

  async updateContent(context) {
    const message = context.rng.pick(excludeSummaries(await getHistory(context.session)));
    if (!message) return;
    const { text } = await context.session.updateMessage(message.id, { content: context.writeLog.createRevision() });
    if (findMarkers(message.text).length > 0) context.removed.add(message.text);
    return `${message.text} to ${text}`;
  },

  async updateMetadata({ rng, session }) {
    const message = rng.pick(excludeSummaries(await getHistory(session)));
    if (!message) return;
    const { metadata } = await session.updateMessage(message.id, { metadata: rng.pick([null, rng.nextInt(1000)]) });
    return `${message.text} ${metadata}`;
  },

  async askToPay(context) {
    const [content, text] = [createContent(context), context.writeLog.createText()];
    const client = () => [text, createToolCall('pay', {}, { id: `pay-${context.writeLog.texts.length}` })];
    await context.session.send(content, { client, model: `model-${context.rng.nextInt(3)}` });
    return `${content[0].text}, ${text}`;
  },

  /** Only the replica in which a call was made can resolve it. */
  async resolveToolCall({ rng, session }) {
    const call = (await getHistory(session)).flatMap(({ parts }) => parts).findLast(({ type }) => type === 'toolCall');
    if (!call) return;
    const isPending = session.pendingToolCalls.some(({ id }) => id === call.id);
    const turn = session.resolveToolCall(call.id, { approved: !rng.oneIn(3) }, { client: () => [] });
    await (isPending ? turn : assertRejects(turn, 'not-found'));
    return `${call.id} ${isPending}`;
  },

  async fork({ sessions, session }) {
    const fork = await sessions.fork(session.id);
    const readChatView = async (chat) => [
      chat.summary,
      (await getHistory(chat)).map(({ text, metadata, model, compacted }) => [text, metadata, model, compacted]),
    ];
    assert.deepEqual([await readChatView(fork), fork.pendingToolCalls], [await readChatView(session), []]);
    await sessions.delete(fork.id);
    return 'and delete the fork';
  },

  async compact({ rng, session, compactor }) {
    compactor.shouldFail = rng.oneIn(4);
    const compaction = await session.compact();
    compactor.shouldFail = false;
    return compaction && (compaction.summary?.text ?? 'a hard trim');
  },

  async editSummary({ rng, session }) {
    if (session.summary === null) return;
    await session.editSummary([`Edit ${rng.nextInt(1000)}:`, ...findMarkers(session.summary).map(getMarker)].join(' '));
    return session.summary;
  },

  async undoCompaction({ session }) {
    if (session.summary === null && !(await getHistory(session)).some(({ compacted }) => compacted)) return;
    await session.undoCompaction();
    return `back to ${session.summary}`;
  },

  async setTitle({ writeLog, session }) {
    await session.setTitle(writeLog.createRevision());
    return session.title;
  },

  async updateSettings({ rng, writeLog, session }) {
    const number = rng.nextInt(1000);
    const change = rng.pick([
      { private: !session.settings.private },
      { system: writeLog.createRevision() },
      { metadata: { number } },
      { compaction: { keepRecentMessages: number % 3 } },
    ]);
    await session.updateSettings(change);
    return JSON.stringify(change);
  },

  async saveNote(context) {
    const { path, sessionId, stored } = await pickNote(context);
    const { content } = await context.sessions.memory.save({ path, sessionId, content: context.writeLog.createText() });
    if (stored) context.removed.add(stored.content);
    return `${path} of ${sessionId}: ${content} over ${stored?.content}`;
  },

  async deleteNote(context) {
    const { path, sessionId, stored } = await pickNote(context);
    if (!stored) return;
    await context.sessions.memory.delete(path, sessionId ?? undefined);
    context.removed.add(stored.content);
    return `${path} of ${sessionId}: ${stored.content}`;
  },
};

/** Adds exactly what this copy has of the chat to `removed`. All other texts must survive. */
export async function deleteChat({ sessions, session, removed }) {
  const lines = (await exportText(sessions, { sessionIds: [session.id] })).trim().split('\n');
  const isInChat = ({ type, sessionId }) => type === 'message' || (type === 'note' && sessionId === session.id);
  const messagesAndNotes = lines.filter((line) => isInChat(JSON.parse(line)));
  const texts = [...findMarkers(messagesAndNotes.join()).map(getMarker), session.title, session.settings.system];
  const deletedTexts = texts.filter(Boolean);
  await sessions.delete(session.id);
  for (const text of deletedTexts) removed.add(text);
  return `with ${deletedTexts.join(' ')}`;
}
