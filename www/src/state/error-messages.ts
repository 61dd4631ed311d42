import { ChatfoldError, type ErrorCode } from 'chatfold';
import { describeModelError } from '../model/error-messages.js';

/** User-facing replacements for the package's error messages, which mention ids and options. */
const messagesByErrorCode: Partial<Record<ErrorCode, string>> = {
  'not-found': 'That is no longer in this chat.',
  conflict: 'The chat has changed meanwhile, or another tab is busy with it. Try again.',
  closed: 'The model or a setting changed meanwhile. Try again.',
  'too-large': 'That is too large to store. A message holds 32 MB, with its files.',
};

const modelErrorCodes: ErrorCode[] = ['client-failed', 'timeout', 'context-overflow', 'context-too-small'];

/** Returns true if the user can fix the error in the model dialog. */
export const isModelError = ({ code }: ChatfoldError) => modelErrorCodes.includes(code);

/** Returns a user-facing message for an error in a chat. */
export function describeChatError(error: unknown) {
  if (!(error instanceof ChatfoldError)) return describeModelError(error);
  const { damage } = Object(error.details) as { damage?: string };
  if (damage) return `Something that the browser had stored was damaged. That cost ${damage}.`;
  return messagesByErrorCode[error.code] ?? describeModelError(error);
}
