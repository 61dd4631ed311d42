// Reconstructs artifacts, canvases and created files from the tool calls that wrote and edited them.
import type { Json, Part } from '../types/index.js';
import type { ParsedChat } from './chat.js';
import type { TextChange, TextDocument, DocumentMap } from './document-edits.js';
import { toTextFileParts } from './parts.js';
import { isJsonObject } from './coerce.js';

/** Applies a turn's edits, and appends a text file with the final content of each document that it changed. */
export function applyDocumentEdits(
  parts: Part[],
  previousDocuments: DocumentMap,
  chat: ParsedChat,
): { parts: Part[]; documents: DocumentMap } {
  if (!chat.editParser || !parts.some(({ type }) => type === 'toolCall'))
    return { parts, documents: previousDocuments };
  const failedCallIds = new Set(parts.flatMap((part) => (part.type === 'toolResult' && part.isError ? [part.id] : [])));
  const documents = new Map(previousDocuments);
  const unappliedChanges: TextDocument[] = [];
  for (const part of parts) {
    const edit = part.type === 'toolCall' && !failedCallIds.has(part.id) && chat.editParser(part, documents);
    if (!edit) continue;
    const document =
      'document' in edit ? edit.document : applyChanges(documents.get(edit.key), edit.changes, unappliedChanges, chat);
    documents.delete(edit.key);
    if (document) documents.set(edit.key, document);
  }
  const writtenDocuments = [
    ...[...documents].flatMap(([key, document]) => (previousDocuments.get(key) === document ? [] : [document])),
    ...unappliedChanges,
  ];
  if (writtenDocuments.length === 0) return { parts, documents: previousDocuments };
  const texts = new Set(writtenDocuments.map(({ text }) => text));
  return {
    parts: [
      ...parts.map((part) =>
        part.type === 'toolCall' ? { ...part, input: removeDocumentCopies(texts, part.input) } : part,
      ),
      ...writtenDocuments.flatMap(({ name, mediaType, text }) => toTextFileParts(name, mediaType, text)),
    ],
    documents,
  };
}

/** Returns `documents` with the user's documents as the most recently written ones. */
export function addUserDocuments(documents: DocumentMap, userDocuments: TextDocument[]): DocumentMap {
  if (userDocuments.length === 0) return documents;
  const extended = new Map(documents);
  for (const document of userDocuments) {
    extended.delete(document.name);
    extended.set(document.name, document);
  }
  return extended;
}

/**
 * Applies `changes` to `original`. The replacement text of a change that does not apply is added to `unappliedChanges`.
 */
function applyChanges(
  original: TextDocument | undefined,
  changes: TextChange[],
  unappliedChanges: TextDocument[],
  chat: ParsedChat,
): TextDocument | undefined {
  let document = original;
  for (const { apply, replacement } of changes) {
    const text = document && apply(document.text);
    if (document && text !== undefined) {
      document = { ...document, text };
    } else {
      const name = `A change to ${document?.name ?? 'a document'}`;
      unappliedChanges.push({ name, mediaType: 'text/plain', text: replacement });
      chat.addSkipped(
        `the position of a change to ${document?.name ?? 'a document'}`,
        'The text to replace was not found, so the replacement is a separate file.',
      );
    }
  }
  return document;
}

/** Removes the fields of a tool call's `input` whose value is in `texts`, so that a prompt has each document once. */
function removeDocumentCopies(texts: Set<unknown>, input: Json): Json {
  if (Array.isArray(input)) return input.map((item) => removeDocumentCopies(texts, item));
  if (!isJsonObject(input)) return input;
  const isCopy = ([field, value]: [string, Json]) =>
    /^(content|file_text|replacement)$/.test(field) && texts.has(value);
  const keptEntries = Object.entries(input).filter((entry) => !isCopy(entry));
  return Object.fromEntries(keptEntries.map(([field, value]) => [field, removeDocumentCopies(texts, value)]));
}
