// Reads chats in the format of LoCoMo (snap-research/LoCoMo, CC BY-NC 4.0), which is not part of this project.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** The fifth category asks about things that the chat never says. */
const UNANSWERABLE_CATEGORY = 5;

/** `path` is a file, or a directory with `locomo*.json` files. */
export function readChats(path) {
  const files = statSync(path).isDirectory()
    ? readdirSync(path)
        .filter((name) => /^locomo.*\.json$/.test(name))
        .map((name) => join(path, name))
    : [path];
  if (files.length === 0) throw new Error(`${path} contains no locomo*.json file.`);
  return files.flatMap((file) => JSON.parse(readFileSync(file, 'utf8'))).map(toChat);
}

function toChat({ conversation, qa }) {
  const messages = [];
  for (let sessionNumber = 1; conversation[`session_${sessionNumber}`]; sessionNumber++) {
    const createdAt = parseDate(conversation[`session_${sessionNumber}_date_time`]);
    for (const { speaker, dia_id: id, text } of conversation[`session_${sessionNumber}`]) {
      const role = speaker === conversation.speaker_a ? 'user' : 'assistant';
      messages.push({ id, role, content: `${speaker}: ${text}`, createdAt });
    }
  }
  const byId = new Map(messages.map((message) => [message.id, message]));
  const questions = qa
    .filter(({ category }) => category !== UNANSWERABLE_CATEGORY)
    .map(({ question, evidence }) => ({ question, evidence: evidence.flatMap((id) => byId.get(id) ?? []) }))
    .filter(({ evidence }) => evidence.length > 0);
  return { messages, questions };
}

/** Reads "1:56 pm on 8 May, 2023". */
function parseDate(text) {
  const [time, day] = text.split(' on ');
  const date = Date.parse(`${day} ${time} UTC`);
  if (Number.isNaN(date)) throw new Error(`"${text}" is not a date.`);
  return date;
}
