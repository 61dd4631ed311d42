// Checks that an import keeps all user-visible text. It is format-independent: every source string counts as visible,
// unless its field name or its value marks it as internal.
import { openSessions } from 'chatfold';
import { importChats } from 'chatfold/import';

/** Fields, including their descendants, that an app does not display in a chat. */
const INTERNAL_FIELD = new RegExp(
  `^(${[
    '(.*_)?(id|uuid)s?|.*Ids?|parent|current_node|currNode|user|asset_pointer',
    'type|content_type|mimeType|mediaType|role|author|sender|from|recipient|language|outcome|state|status|command',
    'finish_details|finish_?[rR]eason|timestamp_?|exportAt|pad|memory_scope|(start|end)_tag|attributes',
    // Settings, and other names for the model of a reply.
    'options|endpoint|models|modelName|default_model_slug|runSettings',
    // Duplicates of other fields.
    'lastSentence|user_context_message_data',
  ].join('|')})$`,
);
const DATE_OR_ID = /^(\d{4}-\d\d-\d\dT[\d:.]+Z?|\d{13}|[\da-f-]{36})$/;
/** Markup that an app shows as something else: ChatGPT's markers, tags and their labels, and citation marks. */
const MARKUP =
  /\uE200.*?\uE201|<summary>.*?<\/summary>|<argument.*?<\/argument>|<\/?(details|think|grok:|xai)[^>]*>|\[citation:\d+\]|^:::\w*|&gt;/gm;

function* collectStrings(value, path, onlyVisible) {
  if (typeof value === 'string') {
    const inner = /^[[{]/.test(value) ? tryParseJson(value) : undefined;
    if (inner) yield* collectStrings(inner, path, onlyVisible);
    if (!inner || !onlyVisible) yield { path, text: value };
  } else if (typeof value === 'object' && value) {
    // The keys of a tree are ids, and its `children` may be ids or messages.
    for (const [field, inner] of Object.entries(value)) {
      const isLink = field === 'children' && typeof inner?.[0] === 'string';
      if (!onlyVisible || !(INTERNAL_FIELD.test(field) || isLink || isRecap(inner, value)))
        yield* collectStrings(inner, `${path}.${field}`, onlyVisible);
    }
  }
}

/** ChatGPT's "Thought for 2s", and the model that a user's message was sent to. */
const isRecap = (inner, owner) =>
  inner?.content_type === 'reasoning_recap' || (inner === owner.model && owner.fragments?.[0]?.type === 'REQUEST');

function tryParseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const collapseWhitespace = (text) => text.replace(/\s+/g, ' ').trim();

function decodeFile({ url, base64 }) {
  const [header = '', body = base64 ?? ''] = url?.split(/,(.*)/s) ?? [];
  return base64 || header.endsWith('base64') ? Buffer.from(body, 'base64').toString() : decodeURIComponent(body);
}

/** Imports `file`, and returns the report and the text of all stored branches, files and skipped items. */
export async function importAndCollectText(file) {
  const sessions = await openSessions({ storage: 'memory' });
  const report = await importChats(sessions, file);
  const lines = (await (await sessions.export()).text())
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  await sessions.close();
  const files = lines.flatMap(({ parts = [] }) => parts).filter(({ type }) => type === 'file');
  const strings = [...collectStrings([lines, report.skipped, files.map(decodeFile)], '', false)];
  return { report, kept: strings.map(({ text }) => collapseWhitespace(text)).join('\n') };
}

/** The visible strings of a file's value, and those of them that `kept` lacks. */
export function findLostStrings(value, kept) {
  const visible = [...collectStrings(value, '', true)].filter(({ text }) => text.trim() && !DATE_OR_ID.test(text));
  const isKept = ({ text }) =>
    text
      .replace(MARKUP, '\0')
      .split('\0')
      .every((segment) => kept.includes(collapseWhitespace(segment).replace(/^"(.*)"$/, '$1')));
  return { visible, lost: visible.filter((string) => !isKept(string)) };
}
