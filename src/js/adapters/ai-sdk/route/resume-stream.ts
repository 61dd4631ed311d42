import type { UIMessage, UIMessageChunk } from 'ai';
import type { Json, Part, Session } from '../../../types/index.js';
import { toLosslessParts } from '../ui-part-metadata.js';
import { CutOffDetector } from './cut-off-detector.js';
import { UIMessageBuilder } from './ui-message-builder.js';

/** Forwards a reply that the route replays after a reload. When it ends, it replaces the stored partial reply. */
export function storeResumedStream(
  stream: ReadableStream<UIMessageChunk>,
  session: Session,
): ReadableStream<UIMessageChunk> {
  const reply: UIMessage = { id: '', role: 'assistant', parts: [] };
  const builder = new UIMessageBuilder(reply);
  const detector = new CutOffDetector();
  /** False if the route sends only the remainder of the reply. */
  let isFullReplay = true;
  return stream.pipeThrough(
    new TransformStream({
      async transform(chunk, output) {
        output.enqueue(chunk);
        detector.observe(chunk);
        if (isFullReplay) await builder.apply(chunk).catch(() => (isFullReplay = false));
      },
      async flush() {
        if (isFullReplay && reply.id !== '' && reply.parts.length > 0)
          await storeReply(reply, detector.isCutOff, session);
      },
    }),
  );
}

async function storeReply(reply: UIMessage, isCutOff: boolean, session: Session): Promise<void> {
  const content = toLosslessParts(reply);
  const metadata = (reply.metadata ?? null) as Json;
  const stored = await session.getMessage(reply.id);
  if (!stored) {
    await session.append([{ id: reply.id, role: 'assistant', content, metadata }]);
    if (isCutOff) await session.updateMessage(reply.id, { content, status: 'interrupted' });
    return;
  }
  // After an approval, the route replays only the last request of the reply.
  const isContinued = stored.parts.some(
    (part) => part.type === 'toolCall' && !content.some((other) => 'id' in other && other.id === part.id),
  );
  const losesText = isCutOff && getTextLength(content) <= getTextLength(stored.parts);
  if (stored.status === 'complete' || isContinued || losesText) return;
  await session.updateMessage(reply.id, { content, metadata, status: isCutOff ? 'interrupted' : 'complete' });
}

function getTextLength(parts: Part[]): number {
  return parts.reduce((length, part) => length + ('text' in part ? part.text.length : 0), 0);
}
