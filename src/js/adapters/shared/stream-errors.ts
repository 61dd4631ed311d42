// Classifies the frames of a 200 stream. Each gateway has its own format for errors, metadata and keep-alives.

import { isRecord } from './client.js';

/** Matches a finish reason or a status that reports a failure. */
export const FAILURE_REASON =
  /(^|_)(error|failed|failure|timeout|interrupted)$|^error_|malformed_|^(abort(ed)?|cancell?ed|incomplete|insufficient_system_resource)$/i;

const CODE_FIELD = /(code|status)$/i;
const MESSAGE_FIELD = /(error|message|msg|detail|^reason)$/i;

/** Returns true if `frame` fails the reply, regardless of later frames. */
export function isErrorFrame(frame: unknown): boolean {
  // A string that starts like JSON is a corrupt frame, so part of the reply is lost.
  if (typeof frame === 'string') return /^\s*\{|error|fail/i.test(frame);
  if (Array.isArray(frame)) return frame.some(isErrorFrame);
  return isRecord(frame) && (hasNonEmptyValue(frame.error) || frame.object === 'error' || frame.type === 'error');
}

/** Some servers send `error` in every frame, with blank fields. */
export function hasNonEmptyValue(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.values(value).some(hasNonEmptyValue) : Boolean(value);
}

/** Returns true if `frame` has a message or an error code, and not only data such as citations or a cost. */
export function isPossibleErrorFrame(frame: unknown): boolean {
  if (isErrorFrame(frame)) return true;
  if (!isRecord(frame)) return typeof frame === 'string' && frame !== '';
  const fields = Object.entries(frame);
  const codes = fields.flatMap(([name, value]) => (CODE_FIELD.test(name) && typeof value === 'number' ? value : []));
  // With a code of 0 or 200, the message reports success.
  const isSuccess = codes.length > 0 && codes.every((code) => code === 0 || code === 200);
  return fields.some(([name, value]) => {
    if (isRecord(value)) return isPossibleErrorFrame(value);
    if (isSuccess || !hasNonEmptyValue(value)) return false;
    if (typeof value === 'number') return CODE_FIELD.test(name);
    return MESSAGE_FIELD.test(name) || (typeof value === 'string' && FAILURE_REASON.test(value));
  });
}
