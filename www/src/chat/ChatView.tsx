import { useSession } from 'chatfold/react';
import { isBusy } from '../state/busy.js';
import { useTitle } from '../state/titles.js';
import { useWorkspace } from '../state/workspace.js';
import { ActivityStatus } from './ActivityStatus.js';
import { ChatHeader } from './ChatHeader.js';
import { Composer } from './Composer.js';
import { isContextFull, PressureBanner } from './PressureBanner.js';
import { Questions } from './Questions.js';
import { QueuedMessages } from './QueuedMessages.js';
import { RetryBanner } from './RetryBanner.js';
import { StalledServerBanner } from './StalledServerBanner.js';
import { Transcript } from './Transcript.js';
import { useChatNotices } from './useChatNotices.js';
import { useEscapeToStop } from './useEscapeToStop.js';
import { Welcome } from './Welcome.js';

export function ChatView() {
  const { session } = useWorkspace();
  const chat = useSession(session);
  const { messages, hasEarlier, quotes } = chat;
  const title = useTitle(chat);
  const busy = isBusy(chat);
  useChatNotices(session);
  useEscapeToStop(session);

  return (
    <main className="chat">
      <title>{`${title} · chatfold`}</title>
      <ChatHeader title={title} isFull={isContextFull(chat.context)} />
      {messages.length > 0 ? <Transcript messages={messages} hasEarlier={hasEarlier} quotes={quotes} /> : <Welcome />}
      <div className="composer-area column">
        <QueuedMessages queued={chat.queued} />
        {busy && <StalledServerBanner />}
        {!busy && <RetryBanner messages={messages} />}
        {chat.pendingQuestions.length > 0 && (
          <Questions key={chat.pendingQuestions[0]?.messageId} questions={chat.pendingQuestions} />
        )}
        {chat.state !== 'compacting' && <PressureBanner context={chat.context} />}
        <Composer busy={busy}>
          <ActivityStatus state={chat.state} />
        </Composer>
      </div>
    </main>
  );
}
