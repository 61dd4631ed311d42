import { ChatfoldError, type ErrorCode, type SessionHeader } from 'chatfold';

export const formatNumber = (value: number) => value.toLocaleString('en');

export const formatCount = (count: number, noun: string) => `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;

export function formatBytes(bytes: number) {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 1e6 ? `${Math.round(bytes / 1e6)} MB` : `${Math.round(bytes / 1e3)} kB`;
}

export const formatDate = (time: number) => new Date(time).toLocaleDateString(undefined, { dateStyle: 'medium' });

/** Formats today's timestamps as a time and others as a date. The year is omitted for the current year. */
export function formatShortDateTime(time: number) {
  const date = new Date(time);
  const now = new Date();
  if (date.toDateString() === now.toDateString()) return date.toLocaleTimeString(undefined, { timeStyle: 'short' });
  if (date.getFullYear() !== now.getFullYear()) return formatDate(time);
  return date.toLocaleDateString(undefined, { month: 'short', day: 'numeric' });
}

export const getTitleOrDefault = ({ title, messageCount }: Pick<SessionHeader, 'title' | 'messageCount'>) =>
  title ?? (messageCount === 0 ? 'New chat' : 'Untitled chat');

/** Browsers do not expose why a request failed, so the message lists the possible causes. */
export const describeUnreachableServer = () =>
  navigator.onLine
    ? 'The server could not be reached. Check its address, that it is running, and that it accepts requests from this page (CORS).'
    : 'The server could not be reached, and this device is offline.';

/** User-facing replacements for the package's error messages, which are written for developers. */
const messagesByErrorCode: Partial<Record<ErrorCode, string>> = {
  'storage-full': 'The browser’s storage is full. Export or delete some chats to make room.',
  'storage-unavailable':
    'This browser lets the page store nothing (IndexedDB is off). Allow site data, or leave private browsing.',
  'wasm-unavailable': 'This browser does not run WebAssembly, which the app needs. Turn it on, or use another browser.',
  internal: 'The app has stopped working. Your chats are safe: reload the page.',
};

export function describeError(error: unknown) {
  if (!(error instanceof ChatfoldError)) return error instanceof Error ? error.message : String(error);
  if ((error.details as { reason?: string } | undefined)?.reason === 'blob-too-large')
    return 'That is too much for one file in this browser. Export chats one by one.';
  return messagesByErrorCode[error.code] ?? removeChatId(error.message);
}

const removeChatId = (message: string) => message.replace(/(?<=the )session "[^"]*"/gi, 'chat');
