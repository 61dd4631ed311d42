import { useState } from 'react';
import { useShallow } from 'zustand/react/shallow';
import { setDraftField, useDraftStorage } from './draft-storage.js';

const editorKeyPrefix = 'editor:';

/** Returns the ids of the chat's messages that have an open editor, on any branch. */
export function useEditedMessageIds(chatId: string) {
  const keys = useDraftStorage(useShallow((chats) => Object.keys(chats.get(chatId) ?? {})));
  return keys.flatMap((key) => (key.startsWith(editorKeyPrefix) ? key.slice(editorKeyPrefix.length) : []));
}

/** A message's editor stays open until it is submitted or cancelled. `text` is undefined when it is closed. */
export function useMessageEditor({ sessionId, id }: { sessionId: string; id: string }) {
  const key = `${editorKeyPrefix}${id}` as const;
  const text = useDraftStorage((chats) => chats.get(sessionId)?.[key]);
  // An editor that is restored with its chat or branch does not take the focus.
  const [autoFocus, setAutoFocus] = useState(false);

  function setText(text: string | undefined) {
    setAutoFocus(text !== undefined);
    setDraftField(sessionId, key, text);
  }

  return { text, autoFocus, setText, close: () => setText(undefined) };
}

export type MessageEditorState = ReturnType<typeof useMessageEditor>;
