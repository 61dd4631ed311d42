// Reads the body of a 200 response as server-sent events.

import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { isErrorFrame, isPossibleErrorFrame } from './stream-errors.js';
import { createCutOffError, InStreamError } from './provider-error.js';

type ResponseBody = NonNullable<Response['body']>;

/** The body was neither an event stream nor JSON. */
export class NotEventStreamError extends Error {
  readonly text: string;

  constructor(text: string) {
    super('The response body is not an event stream.');
    this.text = text;
  }
}

const KEEP_ALIVE = /^(ping|keep-?alive|heartbeat|null)$/i;

/** Yields each event's parsed JSON or its text, and '' for a keep-alive. Throws on an error event. */
export async function* readServerSentEvents(body: ResponseBody, signal: AbortSignal): AsyncGenerator<unknown> {
  const events: EventSourceMessage[] = [];
  let unprefixedText = '';
  const parser = createParser({
    onEvent(event) {
      unprefixedText = '';
      events.push(event);
    },
    onError({ field, value = '', line = '' }) {
      // llama.cpp reports errors in a nonstandard `error:` field.
      if (field === 'error') events.push({ event: 'error', data: value });
      // A server that fails midway may write its usual error body, with no `data:`.
      unprefixedText += line;
      const unprefixedJson = parseJson(unprefixedText);
      if (typeof unprefixedJson !== 'object') return;
      if (isPossibleErrorFrame(unprefixedJson))
        events.push({ event: isErrorFrame(unprefixedJson) ? 'error' : undefined, data: unprefixedText });
      unprefixedText = '';
    },
  });
  let textWithoutEvents: string | null = '';
  let partialLine = '';
  for await (const text of readTextChunks(body, signal)) {
    if (textWithoutEvents !== null) textWithoutEvents += text;
    // The parser discards a line with an unknown field if it arrives in several chunks, so it gets only whole lines.
    const linesEnd = Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1;
    if (linesEnd === 0) {
      partialLine += text;
      continue;
    }
    parser.feed(partialLine + text.slice(0, linesEnd));
    partialLine = text.slice(linesEnd);
    for (const event of events.splice(0)) {
      textWithoutEvents = null;
      yield parseEvent(event);
    }
  }

  // A failing server may close the connection without terminating its last event.
  parser.feed(`${partialLine}\n\n`);
  const unfinishedError = events.find(({ event }) => event === 'error');
  if (unfinishedError) throw new InStreamError(parseJson(unfinishedError.data));
  if (textWithoutEvents === null || /^\s*($|:|data:|event:)/.test(textWithoutEvents)) return;

  // Gateways send errors, and some whole replies, as plain JSON with a 200.
  const json = parseJson(textWithoutEvents);
  if (typeof json !== 'object') throw new NotEventStreamError(textWithoutEvents);
  yield json;
}

function parseEvent({ event = '', data }: EventSourceMessage): unknown {
  if (event === 'error') throw new InStreamError(parseJson(data));
  return KEEP_ALIVE.test(event) || KEEP_ALIVE.test(data) ? '' : parseJson(data);
}

async function* readTextChunks(body: ResponseBody, signal: AbortSignal): AsyncGenerator<string> {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } catch (cause) {
    throw signal.aborted ? cause : createCutOffError(cause);
  } finally {
    reader.cancel().catch(() => {});
  }
}

/** Returns `text` itself if it is not valid JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
