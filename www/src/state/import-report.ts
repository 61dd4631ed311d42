// Rewrites the package's import report for users. The original names untitled chats by id, and puts field names in
// backticks.
import type { ImportReport, Sessions } from 'chatfold';
import { withBackgroundSessions } from './background.js';

const chatNamePattern = /^The chat "(.*)"(?=$|: the unit)/s;
/** A chat that was not imported cannot be looked up, so its id is recognized by shape: a long alphanumeric word. */
const looksLikeId = (name: string) => /^[\w-]{20,}$/.test(name) && /\d[a-z]|(-[\da-f]{4}){3}/.test(name);

export const removeChatIds = (text: string) =>
  text
    .replace(/In the chat ".*?", line (\d+) of it/, 'Line $1 of the chat')
    .replace(/In the chat ".*?":/, 'In the chat:')
    .replace(/`([\w.[\]]+)`/g, '“$1”');

/**
 * Returns the titles of the stored chats among `ids`. Errors are ignored, since the report may be about a storage
 * error.
 */
async function loadTitles(ids: Set<string>) {
  const listChats = (sessions: Sessions) => sessions.list({ limit: ids.size, filter: ({ id }) => ids.has(id) });
  const stored = ids.size > 0 ? await withBackgroundSessions(listChats).catch(() => null) : null;
  return new Map(stored?.sessions.map(({ id, title }) => [id, title]));
}

/** Replaces chat ids in the skipped entries with titles, or with "An untitled chat". */
export async function replaceIdsWithTitles(entries: ImportReport['skipped']) {
  const titles = await loadTitles(new Set(entries.flatMap(({ what }) => chatNamePattern.exec(what)?.[1] ?? [])));
  return entries.map(({ what, why }) => {
    function describeChat(original: string, name: string) {
      const title = titles.get(name);
      if (title) return `The chat "${title}"`;
      return titles.has(name) || why.includes(`In the chat "${name}"`) || looksLikeId(name)
        ? 'An untitled chat'
        : original;
    }
    const description = what
      .replace(chatNamePattern, describeChat)
      .replace(/^A part of the chat ".*"$/s, 'A part of a chat')
      .replace(/(^| in )chat (?!at entry \d)[^"]+$/, '$1an untitled chat');
    return { what: description, why };
  });
}
