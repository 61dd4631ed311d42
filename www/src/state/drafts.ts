import type { FilePart, Input } from 'chatfold';
import { useShallow } from 'zustand/react/shallow';
import { setDraftField, useDraftStorage } from './draft-storage.js';

export interface Draft {
  text: string;
  files: readonly File[];
}

const emptyDraft: Draft = { text: '', files: [] };

export const getDraft = (chatId: string, chats = useDraftStorage.getState()): Draft => ({
  text: chats.get(chatId)?.text ?? emptyDraft.text,
  files: chats.get(chatId)?.files ?? emptyDraft.files,
});

export const useDraft = (chatId: string) => useDraftStorage(useShallow((chats) => getDraft(chatId, chats)));

export function setDraft(chatId: string, { text, files }: Partial<Draft>) {
  if (text !== undefined) setDraftField(chatId, 'text', text || undefined);
  if (files) setDraftField(chatId, 'files', files.length > 0 ? files : undefined);
}

export const clearDraft = (chatId: string) => setDraft(chatId, emptyDraft);

/** Restores a message that was not stored, before any text typed since. */
export function restoreDraft(chatId: string, { text, files }: Draft) {
  const current = getDraft(chatId);
  setDraft(chatId, { text: [text, current.text].filter(Boolean).join('\n\n'), files: [...files, ...current.files] });
}

const toFilePart = (file: File): FilePart => ({ type: 'file', mediaType: file.type, name: file.name, blob: file });

/** Returns undefined if the draft is empty. */
export function draftToInput({ text, files }: Draft): Input | undefined {
  const parts = [...files.map(toFilePart), ...(text.trim() ? [{ type: 'text' as const, text }] : [])];
  return parts.length > 0 ? parts : undefined;
}
