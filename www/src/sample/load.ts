import type { NewMessage, Sessions } from 'chatfold';
import { showChat } from '../state/workspace.js';
import transcript from './balcony.md?raw';

export const sampleChatId = 'sample';
const initialContextUsage = 0.8;

/** Messages are separated by `---` lines, and alternate between user and assistant. */
const messages = transcript
  .split(/^---\r?$/m)
  .map((text, index): NewMessage => ({ role: index % 2 === 0 ? 'user' : 'assistant', content: text.trim() }));

export async function loadSampleChat(sessions: Sessions) {
  const session = await sessions.start({
    id: sampleChatId,
    title: 'Sample: a balcony garden',
    // The context window is tiny, and its default quote budget would drop some of the chat's decisions.
    compaction: { keepRecentMessages: 2, quoteTokens: 450 },
    // Fictional facts must not reach the user's own chats through recall.
    private: true,
  });
  if (session.messageCount === 0) {
    await session.append(messages);
    // Size the window so that the sample opens at the warning level, whatever else is in the prompt.
    await session.updateSettings({
      contextWindow: Math.round(session.context.currentTokens / initialContextUsage / 100) * 100,
    });
  }
  showChat(sampleChatId);
}
