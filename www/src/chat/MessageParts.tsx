import type { Message, Part, SourcePart } from 'chatfold';
import { Collapsible } from './Collapsible.js';
import { Attachment } from './Attachment.js';
import { Link } from './Link.js';
import { Markdown } from './Markdown.js';
import { PlainText } from './PlainText.js';
import { ToolUse } from './ToolUse.js';

/** The name of the data part in which `chatfold/ai-sdk` stores metadata about other parts. It is not displayed. */
const uiPartMetadataName = 'ai-sdk:part';

const isBlankText = (part: Part) => part.type === 'text' && !part.text.trim();

export function MessageParts({ message: { parts, role, status } }: { message: Message }) {
  function renderPart(part: Part, index: number) {
    switch (part.type) {
      case 'text':
        return role === 'user' ? <PlainText key={index} text={part.text} /> : <Markdown key={index} text={part.text} />;
      case 'file':
        return <Attachment key={index} {...part} />;
      case 'source':
        return <SourceLink key={index} {...part} />;
      case 'data':
        if (part.name === uiPartMetadataName) return null;
        return <Collapsible key={index} label={`Data: ${part.name}`} text={JSON.stringify(part.data, null, 2)} />;
      case 'reasoning':
        return <Collapsible key={index} label="Reasoning" text={part.text} />;
      case 'toolCall': {
        // Models reuse call ids, so the result is the first one after the call.
        const result = parts.slice(index).find((later) => later.type === 'toolResult' && later.id === part.id);
        return <ToolUse key={index} call={part} result={result?.type === 'toolResult' ? result : undefined} />;
      }
      case 'toolResult':
        return null;
    }
  }

  return (
    <div className="message-body" dir="auto">
      {parts.map(renderPart)}
      {role === 'assistant' && status === 'complete' && parts.every(isBlankText) && (
        <p className="secondary-text">The reply was empty.</p>
      )}
    </div>
  );
}

function SourceLink({ url, title }: SourcePart) {
  return (
    <p className="secondary-text">
      Source: <Link href={url}>{title || url || 'untitled'}</Link>
    </p>
  );
}
