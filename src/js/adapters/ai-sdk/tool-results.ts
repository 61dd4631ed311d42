// `useChat` answers a tool call by updating its part, and then sends the whole list.

import { isToolUIPart, type UIMessage, type UIMessageChunk } from 'ai';
import { ChatfoldError } from '../../error.js';
import type { Message, PendingToolCall, Session, ToolAnswer, TurnOptions, TurnResult } from '../../types/index.js';
import type { ReplySource, WriteChunk } from './reply-source.js';
import { hasEnded, type UIToolPart } from './ui-part-metadata.js';
import { toUIParts } from './ui-parts.js';

const RELOAD_HINT = 'Load the history again with toUIMessages.';

/** Continues the reply at the end of the list. The stored state is authoritative, so no call is answered twice. */
export async function continueReply(
  session: Session,
  uiReply: UIMessage,
  source: ReplySource,
  turnOptions: TurnOptions,
  write: WriteChunk,
): Promise<TurnResult> {
  const stored = await loadLastMessage(session);
  if (stored?.id !== uiReply.id)
    throw new ChatfoldError('conflict', `The reply "${uiReply.id}" is not the last stored message. ${RELOAD_HINT}`);
  const storedParts = toUIParts(stored, 'page').map(({ part }) => part);
  const storedCalls = storedParts.filter(isToolUIPart);
  const uiCalls = uiReply.parts.filter(isToolUIPart);
  if (storedParts.length > uiReply.parts.length || storedCalls.length > uiCalls.length) {
    throw new ChatfoldError(
      'conflict',
      `The reply "${uiReply.id}" was continued in another tab or on another device. ${RELOAD_HINT}`,
    );
  }

  const answers = collectAnswers([uiReply], session.pendingToolCalls, source);
  for (const part of uiCalls.filter(({ toolCallId }) => !answers.has(toolCallId))) {
    const storedCall = findLastCall(storedCalls, part.toolCallId);
    if (!storedCall || part !== findLastCall(uiCalls, part.toolCallId)) continue;
    if (hasEnded(storedCall) && !hasEnded(part)) write(toOutputChunk(storedCall));
    const isOpen =
      storedCall.state === 'approval-requested' ||
      (storedCall.state === 'input-available' && !storedCall.providerExecuted);
    if (
      isOpen &&
      storedCall.state !== part.state &&
      !session.pendingToolCalls.some(({ id }) => id === part.toolCallId)
    ) {
      throw new ChatfoldError(
        'not-found',
        `The call "${part.toolCallId}" can be answered only in the chat in which it was made, not in a fork or an import.`,
      );
    }
  }

  let result: TurnResult | undefined;
  for (const [id, answer] of answers) result = await session.resolveToolCall(id, answer, turnOptions);
  if (result) return result;
  if (source.canContinue(stored, uiReply)) return session.continueReply(turnOptions);
  throw new ChatfoldError(
    'invalid-argument',
    `The last message must be a user message or a reply with an answered tool call, got the finished reply "${uiReply.id}".`,
  );
}

/**
 * Stores the answers in `uiMessages` before a new message declines the pending calls. An approved call does not run.
 */
export async function storeToolAnswers(session: Session, uiMessages: UIMessage[], source: ReplySource): Promise<void> {
  for (const [id, answer] of collectAnswers(uiMessages, session.pendingToolCalls, source)) {
    // An answer that cannot be stored is declined with the other calls. It must not fail every later send.
    await session.resolveToolCall(id, answer, { resume: false }).catch(() => {});
  }
}

function collectAnswers(
  uiMessages: UIMessage[],
  pendingCalls: PendingToolCall[],
  source: ReplySource,
): Map<string, ToolAnswer> {
  return new Map(
    pendingCalls.flatMap(({ id, messageId, needs }) => {
      const part = findLastCall(
        uiMessages.findLast((message) => message.id === messageId)?.parts.filter(isToolUIPart) ?? [],
        id,
      );
      const answer = part && (needs === 'approval' ? getApproval(part) : getResult(part, source));
      return answer ? [[id, answer] as const] : [];
    }),
  );
}

function getApproval({ approval }: UIToolPart): ToolAnswer | undefined {
  if (approval?.approved === undefined) return undefined;
  return { approved: approval.approved, ...(approval.reason !== undefined && { reason: approval.reason }) };
}

function getResult(part: UIToolPart, source: ReplySource): ToolAnswer | undefined {
  if (part.state === 'output-error') return { error: part.errorText };
  return part.state === 'output-available' && hasEnded(part) ? source.toToolAnswer(part.output) : undefined;
}

function findLastCall(calls: UIToolPart[], id: string): UIToolPart | undefined {
  return calls.findLast(({ toolCallId }) => toolCallId === id);
}

/** Returns the final state of a call that `useChat` still shows as pending, for example after a failed request. */
function toOutputChunk({ toolCallId, state, output, errorText = '' }: UIToolPart): UIMessageChunk {
  if (state === 'output-denied') return { type: 'tool-output-denied', toolCallId };
  return state === 'output-error'
    ? { type: 'tool-output-error', toolCallId, errorText }
    : { type: 'tool-output-available', toolCallId, output };
}

async function loadLastMessage(session: Session): Promise<Message | undefined> {
  for (
    let page = await session.getMessages({ limit: 4 });
    ;
    page = await session.getMessages({ before: page.messages[0]?.sequence })
  ) {
    const lastMessage = page.messages.findLast(({ role }) => role !== 'summary');
    if (lastMessage || !page.hasMore) return lastMessage;
  }
}
