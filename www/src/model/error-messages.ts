import { ChatfoldError } from 'chatfold';
import type { ProviderError } from 'chatfold/openai';
import { describeError, describeUnreachableServer } from '../format.js';

const checkAddressHint = 'Check the server’s address, which usually ends in /v1.';
const timeoutMessage = 'The server did not answer in time. Check that it is running and that the address is right.';
const maxQuoteLength = 300;

const messagesByReason = {
  'wrong-format': `The server answered with a web page or other data, not as a model does. ${checkAddressHint}`,
  'invalid-header': 'The API key holds a character that no key has. Paste it again.',
  'cut-off': 'The connection ended before the reply did. Try again.',
};

const isProviderError = (error: unknown): error is ProviderError =>
  error instanceof Error && error.name === 'ProviderError';

export const isTimeoutError = (error: unknown) =>
  error instanceof ChatfoldError ? error.code === 'timeout' : error instanceof Error && error.name === 'TimeoutError';

/** Returns a user-facing cause and next step for an error from a turn, a compaction or `listModels`. */
export function describeModelError(error: unknown): string {
  if (isTimeoutError(error)) return timeoutMessage;
  if (isProviderError(error)) return describeProviderError(error);
  if (!(error instanceof ChatfoldError)) return describeError(error);
  switch (error.code) {
    case 'client-failed':
      return error.cause ? describeModelError(error.cause) : 'The model gave no usable answer. Try again.';
    case 'context-overflow':
      return 'The server says that the chat is too long for its model. Give the model a smaller context window.';
    case 'context-too-small':
      return 'The window has no room for a message. Enlarge it, shorten the instructions, or turn tools off in the settings.';
    case 'no-client':
      return 'Choose a model first.';
    default:
      return describeError(error);
  }
}

function describeProviderError({ status, reason, body }: ProviderError) {
  if (reason) return reason === 'unreachable' ? describeUnreachableServer() : messagesByReason[reason];
  const isWebPage = typeof body === 'string' && /^\s*</.test(body);
  const serverMessage = isWebPage ? '' : extractServerMessage(body);
  const quote = serverMessage && ` It said: “${serverMessage}”`;

  if (status === null) return `The server reported an error.${quote}`;
  if (isWebPage) {
    const advice = status >= 500 ? 'It may be down, so try again later.' : checkAddressHint;
    return `The server answered with a web page (error ${status}), not as a model does. ${advice}`;
  }
  if (status === 401) return `The server did not accept the key. Check the API key.${quote}`;
  if (status === 403) return `The server refused access. Check the API key and what it may use.${quote}`;
  if (status === 404 && /\bmodel\b/i.test(serverMessage))
    return `The server does not have this model. Choose another.${quote}`;
  if (status === 404 || status === 405) return `No model answers at this address. ${checkAddressHint}`;
  if (status === 402 || status === 429)
    return `The server is busy, or the account is at its limit. Try again later.${quote}`;
  if (status >= 500) return `The server has a problem (error ${status}). Try again later.${quote}`;
  return `The server refused the request (error ${status}).${quote}`;
}

function extractServerMessage(body: unknown): string {
  if (typeof body === 'string') return body.trim().slice(0, maxQuoteLength);
  if (typeof body !== 'object' || body === null) return '';
  const { message, error, detail, 0: first } = body as Record<string, unknown>;
  return extractServerMessage(message ?? error ?? detail ?? first);
}
