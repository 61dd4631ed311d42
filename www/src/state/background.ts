import { openSessions, type Sessions } from 'chatfold';
import { commonOptions } from './workspace.js';

/**
 * Runs `task` on a separate database connection without a model. Unlike the workspace's connection, it stays open when
 * the model changes.
 */
export async function withBackgroundSessions<T>(task: (sessions: Sessions) => Promise<T>) {
  const sessions = await openSessions(commonOptions);
  try {
    return await task(sessions);
  } finally {
    await sessions.close();
  }
}
