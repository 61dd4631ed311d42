import type { UIMessage } from 'ai';
import { ChatfoldError } from '../../../error.js';
import type { Input, Json, Message, Part, TurnOptions, TurnResult } from '../../../types/index.js';
import { hashJson } from './content-hash.js';
import { type ListContext, ListReconciler } from './reconcile.js';

/** Starts the turn that a list asks for. Its last message, `last`, is new, edited or to be answered again. */
export async function startTurn(
  context: ListContext,
  history: UIMessage[],
  last: UIMessage,
  turnOptions: TurnOptions,
): Promise<TurnResult> {
  const { session, tracker, toParts } = context;
  const reconciler = new ListReconciler(context, history, last);
  const { displaced, storedLast, wasLastStored } = await reconciler.storeHistory();
  if (!wasLastStored && tracker.hasContent(last.id, reconciler.last.hash)) {
    throw new ChatfoldError('not-found', `The message "${last.id}" was deleted or replaced, and cannot be answered.`);
  }

  const regenerate = () => session.regenerate({ ...turnOptions, messageId: last.id });
  if (displaced?.role === 'assistant') {
    await reconciler.storeLast(displaced);
    return regenerate();
  }
  if (!displaced && storedLast && !isEdited(storedLast, last, context)) return regenerate();

  const input = toParts(last) as Exclude<Input, string>;
  const options = { ...turnOptions, id: last.id, metadata: (last.metadata ?? null) as Json };
  const replaced = displaced ?? storedLast;
  tracker.clearMetadata(last.id);
  return replaced ? session.edit(replaced.id, input, options) : session.send(input, options);
}

/** A reply continues only on the branch that has its pending calls, so the messages before it cannot be replaced. */
export async function assertHistoryUnchanged(
  context: ListContext,
  history: UIMessage[],
  reply: UIMessage,
): Promise<void> {
  const { displaced, storedLast } = await new ListReconciler(context, history, reply).compare();
  if (!displaced || !storedLast) return;
  throw new ChatfoldError(
    'conflict',
    `The reply "${reply.id}" cannot continue, because the earlier message "${displaced.id}" was removed or changed. Regenerate it, or send a new message.`,
  );
}

function isEdited(stored: Message, uiMessage: UIMessage, { tracker, toParts }: ListContext): boolean {
  if (stored.role !== 'user') return false;
  // `updateMessage` does not update the list, whose metadata may then be out of date.
  const metadata = tracker.hasMetadata(uiMessage) ? stored.metadata : uiMessage.metadata;
  return hashInput(stored.parts, stored.metadata) !== hashInput(toParts(uiMessage), metadata);
}

function hashInput(parts: Part[], metadata: unknown): string {
  const contents = parts.map((part) => {
    // Each read returns a new Blob object, so Blobs are compared by size.
    if (part.type === 'file') return [part.blob?.size ?? part.url, part.name];
    if (part.type === 'data') return { [part.name]: part.data };
    return 'text' in part && part.text;
  });
  return hashJson([contents, metadata ?? null]);
}
