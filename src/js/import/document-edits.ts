// Types for the edits that the source app's tool calls make to documents.
import type { ToolCallPart } from '../types/index.js';

export interface TextDocument {
  name: string;
  mediaType: string;
  text: string;
}

/** Documents by the source app's key, with the most recently written one last. */
export type DocumentMap = ReadonlyMap<string, TextDocument>;

export interface TextChange {
  /** The replacement text. */
  replacement: string;
  /** Returns the changed text, or undefined if the change does not apply. */
  apply(text: string): string | undefined;
}

export type DocumentEdit = { key: string } & ({ document: TextDocument } | { changes: TextChange[] });

/** Returns the edit that `call` makes, or undefined if it edits no document. */
export type DocumentEditParser = (call: ToolCallPart, documents: DocumentMap) => DocumentEdit | undefined;
