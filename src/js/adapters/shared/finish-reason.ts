// Distinguishes a finished reply from a failed one. Both arrive with HTTP status 200.

import type { FinishReason } from '../../types/index.js';
import {
  CONTEXT_WINDOW_EXCEEDED,
  createContextWindowError,
  createCutOffError,
  InStreamError,
  ProviderError,
} from './provider-error.js';
import { FAILURE_REASON, isPossibleErrorFrame } from './stream-errors.js';

interface StreamOutcome {
  /** The finish reason as the provider sent it. */
  wireReason: string | undefined;
  reason: FinishReason;
  /** Whether the reply has text or a tool call. Reasoning does not count. */
  hasAnswer: boolean;
  /** Whether the stream ended inside a content block or inside a tool call's arguments. */
  hasOpenPart?: boolean;
  /** The unrecognized frames since the last output. */
  unknownFrames?: unknown[];
}

/** The finish reasons that explain why a reply stops in the middle. */
const TRUNCATING_REASONS: FinishReason[] = ['length', 'contentFilter'];
const EMPTY_REPLY_REASONS: FinishReason[] = ['stop', ...TRUNCATING_REASONS];

/** Throws a `ProviderError` if the reply failed or was cut off. */
export function assertReplySucceeded(outcome: StreamOutcome): void {
  const { wireReason, reason, hasAnswer, hasOpenPart, unknownFrames = [] } = outcome;
  if (wireReason === CONTEXT_WINDOW_EXCEEDED && !hasAnswer) throw createContextWindowError();
  const error = createUnknownFrameError(unknownFrames);
  const isUnexpectedlyEmpty = !hasAnswer && !EMPTY_REPLY_REASONS.includes(reason);
  if (isUnexpectedlyEmpty || FAILURE_REASON.test(wireReason ?? '')) throw error ?? createFinishReasonError(wireReason);
  if (hasOpenPart && !TRUNCATING_REASONS.includes(reason)) throw createEarlyEndError(unknownFrames);

  // A gateway may end the stream normally although its provider has failed.
  const isEmptyStop = !hasAnswer && reason === 'stop';
  const endsWithErrorFrame = wireReason === undefined && unknownFrames.some(isPossibleErrorFrame);
  if (error && (isEmptyStop || endsWithErrorFrame)) throw error;
}

/** Returns the error for a stream that closed before its last frame. */
export function createEarlyEndError(unknownFrames: unknown[]): ProviderError {
  return createUnknownFrameError(unknownFrames) ?? createCutOffError();
}

function createFinishReasonError(wireReason: string | undefined): ProviderError {
  if (wireReason !== undefined) return new InStreamError({ finish_reason: wireReason });
  return new ProviderError('The stream ended with no output and no finish reason.', { reason: 'cut-off' });
}

/** Reports the last frame that may be an error, since earlier ones may be progress updates. */
function createUnknownFrameError(frames: unknown[]): InStreamError | undefined {
  return frames.length > 0 ? new InStreamError(frames.findLast(isPossibleErrorFrame) ?? frames[0]) : undefined;
}
