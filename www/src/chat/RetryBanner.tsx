import type { Snapshot } from 'chatfold';
import { isModelReady, useModel } from '../model/selected-model.js';
import { useChatActionProps } from '../state/busy.js';
import { runUserTurn, findUnansweredMessageId, useTurnFailures } from '../state/turns.js';
import { openDialog } from '../state/view.js';
import { useOfflineQueue } from '../state/offline-queue.js';
import { useWorkspace } from '../state/workspace.js';
import { useOnline } from '../ui/hooks.js';

function getBannerText(isWaiting: boolean, online: boolean, hasModel: boolean, reason: string | undefined) {
  if (!isWaiting) return reason ? ['The reply failed.', reason] : ['No reply yet.', 'Your message is saved.'];
  if (!hasModel)
    return [
      'Waiting for a model.',
      'Your message is saved, and will be sent once you enter the key or choose a model.',
    ];
  if (!online) return ['You are offline.', 'Your message is saved, and will be sent when the network is back.'];
  return ['Waiting for the server.', 'Your message is saved, and will be sent when it answers.'];
}

export function RetryBanner({ messages }: Pick<Snapshot, 'messages'>) {
  const { session } = useWorkspace();
  const messageId = findUnansweredMessageId(messages);
  const failure = useTurnFailures((failures) => failures.get(session.id));
  const isWaiting = useOfflineQueue((queue) => queue.get(session.id)) === messageId;
  const online = useOnline();
  const hasModel = useModel(isModelReady);
  const getActionProps = useChatActionProps();
  if (!messageId) return null;

  const [headline, detail] = getBannerText(isWaiting, online, hasModel, failure?.reason);
  return (
    <div className={`banner with-actions ${failure && !isWaiting ? 'critical' : ''}`}>
      <p className="grow" role={failure ? 'alert' : undefined}>
        <strong>{headline}</strong> {detail}
      </p>
      <div className="buttons">
        {((failure?.isModelError && online) || (isWaiting && !hasModel)) && (
          <button className="button" onClick={() => openDialog('model')}>
            Check the model
          </button>
        )}
        <button
          className="button"
          {...getActionProps(() => runUserTurn(session.id, (chat) => chat.regenerate({ messageId })))}
        >
          Retry
        </button>
      </div>
    </div>
  );
}
