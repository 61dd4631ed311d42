import type { Message } from 'chatfold';
import { memo, useRef } from 'react';
import { useMessageEditor } from '../state/editors.js';
import { requireModel, runUserTurn } from '../state/turns.js';
import { useWorkspace } from '../state/workspace.js';
import { MessageActions } from './MessageActions.js';
import { MessageParts } from './MessageParts.js';
import { TextEditor } from './TextEditor.js';
import type { SetScrollAnchor } from './useScrollAnchor.js';

interface Props {
  message: Message;
  rowKey: string;
  isTarget: boolean;
  setScrollAnchor: SetScrollAnchor;
}

export const MessageRow = memo(function MessageRow({ message, rowKey, isTarget, setScrollAnchor }: Props) {
  const { session } = useWorkspace();
  const row = useRef<HTMLElement>(null);
  const editor = useMessageEditor(message);

  async function submitEdit(text: string) {
    if (!requireModel()) return;
    editor.close();
    const attachments = message.parts.filter((part) => part.type === 'file' || part.type === 'data');
    const stored = await runUserTurn(session.id, (chat) =>
      chat.edit(message.id, [...attachments, { type: 'text', text }]),
    );
    if (!stored) editor.setText(text);
  }

  function switchBranch(branchIndex: number) {
    setScrollAnchor(rowKey, branchIndex, row.current!);
    return session.switchBranch(message.id, branchIndex);
  }

  return (
    <article
      ref={row}
      tabIndex={-1}
      className={`message ${message.role}`}
      aria-label={message.role === 'user' ? 'You' : 'Assistant'}
      aria-busy={message.status === 'streaming'}
      aria-current={isTarget}
      data-folded={message.compacted || undefined}
    >
      {editor.text === undefined ? (
        <>
          <MessageParts key={message.id} message={message} />
          <MessageActions message={message} onEdit={() => editor.setText(message.text)} onSwitch={switchBranch} />
        </>
      ) : (
        <TextEditor
          editor={editor}
          original={message.text}
          label="Edit message"
          submitLabel="Send"
          onSubmit={submitEdit}
        />
      )}
    </article>
  );
});
