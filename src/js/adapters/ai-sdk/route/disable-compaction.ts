// Compaction in the page is harmful if the route saves the list that it receives, and useless if it ignores that list.

import { ChatfoldError } from '../../../error.js';
import type { Session } from '../../../types/index.js';

const CAUSES = {
  savesList:
    "The route saves the list that it receives, which lacks the compacted messages: the list contains chatfold's background message.",
  ignoresList: 'The route ignores the list that it receives: its reported input tokens did not decrease with the list.',
};

/** Turns automatic compaction off, restores the whole history to the prompt, and emits an error if either was needed. */
export async function disableCompaction(session: Session, cause: keyof typeof CAUSES): Promise<void> {
  const { autoCompactThreshold, maxMessages } = session.settings.compaction;
  let hasChanged = autoCompactThreshold !== null || maxMessages !== null;
  if (hasChanged) await session.updateSettings({ compaction: { autoCompactThreshold: null, maxMessages: null } });
  while (await tryUndoCompaction(session)) hasChanged = true;
  if (!hasChanged) return;
  const advice = `Compaction is now off for the chat "${session.id}", and its whole history is sent. Compact in the route instead, with \`compactionMiddleware\` from chatfold/context/ai-sdk.`;
  session.reportError(new ChatfoldError('conflict', `${CAUSES[cause]} ${advice}`));
}

/** Returns false if the session has no compaction. */
async function tryUndoCompaction(session: Session): Promise<boolean> {
  try {
    await session.undoCompaction();
    return true;
  } catch (error) {
    if (error instanceof ChatfoldError && error.code === 'not-found') return false;
    throw error;
  }
}
