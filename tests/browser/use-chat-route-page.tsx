// One `useChat` app, which /plain shows as it is and / with chatfold.
import { useChat } from '@ai-sdk/react';
import {
  DefaultChatTransport,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  type ChatInit,
  type UIMessage,
} from 'ai';
import { openSessions } from 'chatfold';
import { chatfoldTransport, toUIMessages } from 'chatfold/ai-sdk';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';

async function createStoredChatInit(via: DefaultChatTransport<UIMessage>): Promise<ChatInit<UIMessage>> {
  const sessions = await openSessions({ defaults: { contextWindow: 12_000 } });
  const session = await sessions.start({ id: 'chat' });
  Object.assign(globalThis, { session });
  const messages = toUIMessages((await session.getMessages({ limit: 500 })).messages);
  return { id: session.id, messages, transport: chatfoldTransport(sessions, { via }) };
}

const transport = new DefaultChatTransport({ api: `${location.pathname}api/chat` });
const init = location.pathname === '/' ? await createStoredChatInit(transport) : { transport };

function Chat() {
  const { messages, sendMessage, addToolApprovalResponse, addToolOutput, status, error } = useChat({
    ...init,
    sendAutomaticallyWhen: (chat) =>
      lastAssistantMessageIsCompleteWithApprovalResponses(chat) || lastAssistantMessageIsCompleteWithToolCalls(chat),
  });
  const lastCall = messages.at(-1)?.parts.filter(isToolUIPart).at(-1);

  function submitMessage(form: FormData) {
    void sendMessage({
      id: `u${messages.length}`,
      role: 'user',
      parts: [{ type: 'text', text: String(form.get('text')) }],
    });
  }

  return (
    <form action={submitMessage} data-status={status}>
      <input name="text" />
      {lastCall?.state === 'approval-requested' && (
        <button type="button" onClick={() => addToolApprovalResponse({ id: lastCall.approval.id, approved: true })}>
          Answer
        </button>
      )}
      {lastCall?.type === 'tool-locate' && lastCall.state === 'input-available' && (
        <button
          type="button"
          onClick={() => addToolOutput({ tool: 'locate', toolCallId: lastCall.toolCallId, output: 'Oslo' })}
        >
          Answer
        </button>
      )}
      {error && <p role="alert">{error.message}</p>}
      <output hidden>{JSON.stringify(messages)}</output>
    </form>
  );
}

createRoot(document.body.appendChild(document.createElement('main'))).render(
  <StrictMode>
    <Chat />
  </StrictMode>,
);
