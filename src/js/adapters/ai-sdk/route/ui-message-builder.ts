import { AbstractChat, type ChatState, type UIMessage, type UIMessageChunk } from 'ai';

class HeadlessChat extends AbstractChat<UIMessage> {}

/** `onData` receives this after all preceding chunks have been applied. */
const SENTINEL_CHUNK = { type: 'data-applied', data: null, transient: true } as const;

/**
 * Builds a reply from chunks with the code that `useChat` runs, so both have the same parts in every SDK version.
 * `readUIMessageStream` would copy the reply for each chunk.
 */
export class UIMessageBuilder {
  /** Mutated by `apply`. */
  readonly reply: UIMessage;
  #controller!: ReadableStreamDefaultController<UIMessageChunk>;
  #onApplied = () => {};
  #onFailure: (error: Error) => void = () => {};

  constructor(reply: UIMessage) {
    this.reply = reply;
    const stream = new ReadableStream<UIMessageChunk>({ start: (controller) => void (this.#controller = controller) });
    const state: ChatState<UIMessage> = {
      status: 'ready',
      error: undefined,
      messages: [reply],
      pushMessage() {},
      popMessage() {},
      replaceMessage() {},
      snapshot: (value) => value,
    };
    void new HeadlessChat({
      state,
      transport: { sendMessages: () => Promise.resolve(stream), reconnectToStream: () => Promise.resolve(null) },
      onData: (part) => part === SENTINEL_CHUNK && this.#onApplied(),
      onError: (error) => this.#onFailure(error),
    }).sendMessage();
  }

  /** Rejects for a chunk that `useChat` would fail on. */
  apply(chunk: UIMessageChunk): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#onApplied = resolve;
      this.#onFailure = reject;
      // Copied, because a data chunk becomes a part, which later chunks mutate.
      this.#controller.enqueue({ ...chunk });
      this.#controller.enqueue(SENTINEL_CHUNK);
    });
  }
}
