// Converts a parsed chat to lines of chatfold's export format.
import { MIB } from '../limits.js';
import { MAX_MESSAGE_BYTES, MAX_MESSAGE_MIB } from '../types/generated.js';
import type { Part } from '../types/index.js';
import { type AssetIndex, getFileSize, skipFile } from './assets.js';
import type { ParsedChat } from './chat.js';
import { addUserDocuments, applyDocumentEdits } from './documents.js';
import type { DocumentMap } from './document-edits.js';
import { deriveMessageIds } from './derive-ids.js';
import { linkOrphans } from './orphans.js';
import { separateTextParts } from './text-separators.js';
import type { ParsedTurn } from './turns.js';

const NO_DOCUMENTS: DocumentMap = new Map();
/** The part of a message's size limit that its files may not use. */
const RESERVED_TEXT_BYTES = MIB;

export async function* toExportLines(
  sessionId: string,
  chat: ParsedChat,
  turns: ParsedTurn[],
  assets: AssetIndex,
): AsyncGenerator<object[], void> {
  const { title, createdAt, updatedAt, systemPrompts: system } = chat;
  const settings = system.size > 0 ? { system: [...system].join('\n\n') } : undefined;
  const ids = deriveMessageIds(turns, sessionId);
  const documentsByTurn: DocumentMap[] = [];
  const linkedTurns = linkOrphans(turns.map((turn, index) => ({ ...turn, messageId: ids[index] })));
  const messages = linkedTurns.map((turn) => {
    const { parent, role, createdAt, status, finishReason, metadata, model, selected } = turn;
    const { parts, documents } = applyDocumentEdits(turn.parts, documentsByTurn[parent ?? -1] ?? NO_DOCUMENTS, chat);
    documentsByTurn.push(addUserDocuments(documents, turn.userDocuments ?? []));
    return {
      type: 'message',
      parent,
      id: turn.messageId,
      stableId: chat.hasStableIds && turn.messageId === turn.id,
      role,
      parts: skipOversizedFiles(dedupeSources(separateTextParts(parts)), chat),
      createdAt,
      status,
      finishReason,
      metadata,
      model,
      selected,
    };
  });
  const session = { type: 'session', id: sessionId, title: title || undefined, createdAt, updatedAt, settings };
  for await (const batch of assets.loadFilesInBatches(messages, chat))
    yield [session, ...batch, { type: 'sessionEnd' }];
}

/** Removes repeated sources. Apps list a page once as a search result, and again as a citation. */
function dedupeSources(parts: Part[]): Part[] {
  const seen = new Set<string>();
  return parts.filter((part) => {
    if (part.type !== 'source' || part.providerData) return true;
    const key = part.url ?? part.title ?? '';
    return !seen.has(key) && seen.add(key);
  });
}

/** Replaces the files that exceed the message size limit, which would make the store reject the whole chat. */
function skipOversizedFiles(parts: Part[], chat: ParsedChat): Part[] {
  let remainingBytes = MAX_MESSAGE_BYTES - RESERVED_TEXT_BYTES;
  return parts.map((part) => {
    if (part.type !== 'file') return part;
    if (getFileSize(part) > remainingBytes)
      return skipFile(
        part,
        `Its ${getFileSize(part)} bytes would take the message over the limit of ${MAX_MESSAGE_MIB} MiB.`,
        chat,
      );
    remainingBytes -= getFileSize(part);
    return part;
  });
}
