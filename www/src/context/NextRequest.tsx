import type { PromptMessage, PromptPreview, Snapshot } from 'chatfold';
import { useCallback, useDeferredValue, useEffect } from 'react';
import { PlainText } from '../chat/PlainText.js';
import { formatCount, formatNumber } from '../format.js';
import { draftToInput, useDraft } from '../state/drafts.js';
import { useWorkspace } from '../state/workspace.js';
import { ErrorText } from '../ui/fields.js';
import { useAsyncValue } from '../ui/hooks.js';

const sectionLabels: Record<keyof PromptPreview['tokens'], string> = {
  system: 'Instructions',
  tools: 'Tools',
  memory: 'Memory',
  summary: 'Summary',
  quotes: 'Quotes',
  recall: 'Recalled excerpts',
  messages: 'Messages',
  draft: 'Your draft',
};

const maxMessagesShown = 100;

const roleLabels: Record<PromptMessage['role'], string> = { user: 'You', assistant: 'Assistant', tool: 'Tool' };

function formatPart(part: PromptMessage['parts'][number]) {
  if ('text' in part) return part.text;
  if (part.type === 'file') return `[${part.name ?? 'Attached file'}]`;
  if (part.type === 'toolCall') return JSON.stringify(part.input);
  return part.type === 'toolResult' ? JSON.stringify(part.output) : '';
}

export function NextRequest({ chat }: { chat: Snapshot }) {
  const { sessions, session } = useWorkspace();
  const draft = useDeferredValue(useDraft(session.id));
  // Any change to the chat can change the request, but a preview for each chunk of a reply would be too costly.
  const version = chat.state === 'responding' ? null : chat;
  const loadPreview = useCallback(() => session.preview(draftToInput(draft)), [session, draft, version]);
  const { value: preview, error, reload } = useAsyncValue(loadPreview);
  // Notes and other chats' summaries can also change the request.
  useEffect(() => sessions.subscribe(reload), [sessions, reload]);

  return (
    <section>
      <h3>What the model will get</h3>
      <ErrorText>{error}</ErrorText>
      {preview?.willCompact && (
        <p className="banner warning">
          The next message will compact the chat first, so the model will get less than this.
        </p>
      )}
      {preview && <TokenBreakdown tokens={preview.tokens} />}
      {preview && <PromptDetails request={preview.request} />}
    </section>
  );
}

function TokenBreakdown({ tokens }: Pick<PromptPreview, 'tokens'>) {
  const sections = (Object.keys(sectionLabels) as (keyof typeof tokens)[]).filter((section) => tokens[section] > 0);
  const total = sections.reduce((sum, section) => sum + tokens[section], 0);
  if (total === 0) return <p className="muted">Nothing yet.</p>;
  return (
    <dl className="token-breakdown">
      {sections.map((section) => (
        <div key={section} style={{ backgroundSize: `${(tokens[section] / total) * 100}% 100%` }}>
          <dt>{sectionLabels[section]}</dt>
          <dd>{formatNumber(tokens[section])}</dd>
        </div>
      ))}
    </dl>
  );
}

function PromptDetails({ request: { system, tools, messages } }: Pick<PromptPreview, 'request'>) {
  const hiddenCount = messages.length - maxMessagesShown;
  return (
    <div className="prompt">
      {system && <PromptEntry label="Instructions" text={system} />}
      {tools.length > 0 && <PromptEntry label="Tools" text={tools.map((tool) => tool.description).join('\n\n')} />}
      {hiddenCount > 0 && <p className="muted">{formatCount(hiddenCount, 'earlier message')}, and then:</p>}
      {messages.slice(-maxMessagesShown).map((message, index) => (
        <PromptEntry key={index} label={roleLabels[message.role]} text={message.parts.map(formatPart).join('\n')} />
      ))}
    </div>
  );
}

function PromptEntry({ label, text }: { label: string; text: string }) {
  return (
    <details>
      <summary>
        <strong>{label}</strong> {text.slice(0, 80)}
      </summary>
      <PlainText text={text} />
    </details>
  );
}
