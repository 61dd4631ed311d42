import { ArrowUp, Square } from 'lucide-react';
import { useEffect, useRef, type ClipboardEvent, type DragEvent, type KeyboardEvent, type ReactNode } from 'react';
import { attachFiles } from '../state/attachments.js';
import { clearDraft, getDraft, draftToInput, restoreDraft, setDraft, useDraft } from '../state/drafts.js';
import { requireModel, runUserTurn } from '../state/turns.js';
import { useView } from '../state/view.js';
import { useWorkspace } from '../state/workspace.js';
import { useMediaQuery } from '../ui/hooks.js';
import { IconButton } from '../ui/IconButton.js';
import { AttachButton, DraftFiles } from './DraftFiles.js';
import { ModelButton } from './ModelButton.js';

export function Composer({ busy, children }: { busy: boolean; children: ReactNode }) {
  const { session } = useWorkspace();
  const draft = useDraft(session.id);
  const field = useRef<HTMLTextAreaElement>(null);
  // An on-screen keyboard would cover the chat, and has no Shift+Enter.
  const isTouchDevice = useMediaQuery('(pointer: coarse)');

  useEffect(() => {
    if (!isTouchDevice && !useView.getState().targetMessage) field.current?.focus();
  }, [isTouchDevice]);

  async function sendDraft() {
    const sent = getDraft(session.id);
    const input = draftToInput(sent);
    if (!input || !requireModel()) return;
    clearDraft(session.id);
    field.current?.focus();
    if (!(await runUserTurn(session.id, (chat) => chat.send(input)))) restoreDraft(session.id, sent);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== 'Enter' || event.shiftKey || isTouchDevice || event.nativeEvent.isComposing) return;
    event.preventDefault();
    void sendDraft();
  }

  function attachTransferredFiles(event: ClipboardEvent | DragEvent, { files }: DataTransfer) {
    if (files.length === 0) return;
    event.preventDefault();
    void attachFiles(session.id, [...files]);
  }

  function onPaste(event: ClipboardEvent) {
    // Office programs put a picture of the copied text beside the text itself.
    const isRichText = ['text/plain', 'text/html'].every((type) => event.clipboardData.types.includes(type));
    if (!isRichText) attachTransferredFiles(event, event.clipboardData);
  }

  return (
    <div
      className="composer"
      tabIndex={-1}
      data-focus-home={isTouchDevice || undefined}
      onDragOver={(event) => event.dataTransfer.types.includes('Files') && event.preventDefault()}
      onDrop={(event) => attachTransferredFiles(event, event.dataTransfer)}
    >
      <DraftFiles files={draft.files} onChange={(files) => setDraft(session.id, { files })} />
      <textarea
        ref={field}
        aria-label="Message"
        placeholder="Write a message"
        dir="auto"
        rows={1}
        data-focus-home={!isTouchDevice || undefined}
        value={draft.text}
        onChange={(event) => setDraft(session.id, { text: event.target.value })}
        onKeyDown={onKeyDown}
        onPaste={onPaste}
      />
      <div className="row">
        <AttachButton onFiles={(files) => void attachFiles(session.id, files)} />
        <ModelButton />
        {children}
        {busy && <IconButton icon={Square} label="Stop" className="stop" onClick={() => session.stop()} />}
        <IconButton
          icon={ArrowUp}
          label="Send"
          className="send"
          disabled={!draftToInput(draft)}
          onClick={() => void sendDraft()}
        />
      </div>
    </div>
  );
}
