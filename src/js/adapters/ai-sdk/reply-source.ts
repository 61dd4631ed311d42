import type { ChatTransport, UIMessage, UIMessageChunk } from 'ai';
import type { Message, Part, SessionEvent, ToolAnswer, TurnOptions, TurnResult } from '../../types/index.js';

/** The argument of `ChatTransport.sendMessages`. */
export type TransportRequest = Parameters<ChatTransport<UIMessage>['sendMessages']>[0];
export type WriteChunk = (chunk: UIMessageChunk) => void;

/** Produces the reply to one request, from either the session's client or the app's route. */
export interface ReplySource {
  readonly turnOptions: TurnOptions;
  /** The id of a new reply, unless the client supplies one. */
  readonly replyId: string;
  /** Converts a UI message to the parts that are stored. */
  readonly toParts: (message: UIMessage) => Part[];
  /** Converts an output from `addToolOutput` to the answer that is stored. */
  readonly toToolAnswer: (output: unknown) => ToolAnswer;
  /** Returns true if a request without a tool answer may extend the reply `stored`. */
  canContinue(stored: Message, uiMessage: UIMessage): boolean;
  /** Called in the session's turn order, before the list is stored. */
  prepare?(): Promise<void>;
  handleEvent(event: SessionEvent): void;
  finish(result: TurnResult): void;
  /** Writes `error` as a chunk, or throws the error with which the stream is aborted. */
  fail(error: unknown): void;
}
