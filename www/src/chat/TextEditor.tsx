import type { KeyboardEvent, ReactNode } from 'react';
import { useIsChatBusy, useChatActionProps } from '../state/busy.js';
import type { MessageEditorState } from '../state/editors.js';
import { confirmDiscard } from '../state/view.js';

interface Props {
  editor: MessageEditorState;
  /** The initial text. */
  original: string;
  label: string;
  submitLabel: string;
  onSubmit: (text: string) => Promise<void>;
  children?: ReactNode;
}

export function TextEditor({ editor, original, label, submitLabel, onSubmit, children }: Props) {
  const { text = '', autoFocus, setText, close } = editor;
  const busy = useIsChatBusy();
  const getActionProps = useChatActionProps();

  function onKeyDown(event: KeyboardEvent) {
    // During a reply, Escape stops the reply instead.
    if (event.key !== 'Escape' || event.nativeEvent.isComposing || busy) return;
    // Otherwise the same key press would close the confirmation dialog.
    event.preventDefault();
    if (text === original) close();
    else confirmDiscard(close);
  }

  return (
    <div className="editor stack">
      <textarea
        aria-label={label}
        dir="auto"
        rows={4}
        autoFocus={autoFocus}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={onKeyDown}
      />
      {children}
      <div className="buttons">
        {busy && <small className="grow">Wait for the model, or stop it. Your text is kept.</small>}
        <button className="button" onClick={close}>
          Cancel
        </button>
        <button className="button primary" disabled={!text.trim()} {...getActionProps(() => onSubmit(text))}>
          {submitLabel}
        </button>
      </div>
    </div>
  );
}
