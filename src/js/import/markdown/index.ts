import { checkArgument } from '../../arguments.js';
import type { FilePart, Message, Part } from '../../types/index.js';
import { formatMarkdownLink } from '../parts.js';
import { sanitizeMarkdown, formatCodeBlock, escapeMarkdown } from './sanitize.js';

type MarkdownMessage = Pick<Message, 'role' | 'parts'> & Partial<Pick<Message, 'status'>>;

const ROLE_HEADINGS = { user: 'User', assistant: 'Assistant', summary: 'Summary of earlier messages' };
const STATUS_NOTES: Partial<Record<Message['status'], string>> = {
  interrupted: '*The reply was stopped.*',
  failed: '*The reply failed.*',
};

/**
 * Renders one chat as Markdown for sharing. For any message content, the result has no HTML and no remote images, has
 * only `http:`, `https:` and `mailto:` links, and has exactly one level-2 heading per message. Reasoning and data parts
 * are omitted.
 */
export function toMarkdown(messages: readonly MarkdownMessage[]): string {
  checkArgument(
    Array.isArray(messages) && messages.every((message) => Array.isArray(message?.parts)),
    'messages',
    'an array of messages',
  );
  return messages.map((message) => `${renderMessageBlocks(message).filter(Boolean).join('\n\n')}\n`).join('\n');
}

function renderMessageBlocks({ role, parts, status }: MarkdownMessage): string[] {
  const blocks = [`## ${ROLE_HEADINGS[role]}`];
  let text = '';
  for (const part of parts) {
    const block = renderPart(part);
    if (part.type === 'text') text += part.text;
    if (!block) continue;
    blocks.push(sanitizeMarkdown(text), block);
    text = '';
  }
  const sources = parts.flatMap((part) =>
    part.type === 'source' ? [`- ${renderLink(part.title ?? part.url ?? '', part.url)}`] : [],
  );
  return [
    ...blocks,
    sanitizeMarkdown(text),
    sources.length > 0 ? `**Sources**\n\n${sources.join('\n')}` : '',
    (status && STATUS_NOTES[status]) ?? '',
  ];
}

function renderPart(part: Part): string {
  switch (part.type) {
    case 'file':
      return renderFile(part);
    case 'toolCall':
      return `**Tool call:** ${escapeMarkdown(part.name)}\n\n${renderToolValue(part.input)}`;
    case 'toolResult':
      return `**Tool ${part.isError ? 'error' : 'result'}:** ${escapeMarkdown(part.name)}\n\n${renderToolValue(part.output)}`;
    default:
      return '';
  }
}

const renderToolValue = (value: unknown): string =>
  typeof value === 'string' ? formatCodeBlock(value) : formatCodeBlock(JSON.stringify(value ?? null, null, 2), 'json');

function renderLink(label: string, url: string | undefined): string {
  const destination = formatMarkdownLink('', url).slice('[]'.length);
  return destination ? `[${escapeMarkdown(label)}]${destination}` : escapeMarkdown(label);
}

function renderFile({ name, mediaType, url }: FilePart): string {
  const heading = `**File:** ${renderLink(name ?? mediaType, url)}`;
  const content = mediaType.startsWith('text/') ? decodeDataUrl(url ?? '') : '';
  return content ? `${heading}\n\n${formatCodeBlock(content)}` : heading;
}

/** Returns the text of a data URL, or '' for a malformed one or any other URL. */
function decodeDataUrl(url: string): string {
  const [header] = /^data:[^,]*,/i.exec(url) ?? [];
  if (!header) return '';
  try {
    const body = decodeURIComponent(url.slice(header.length));
    return /;base64,$/i.test(header) ? new TextDecoder().decode(Uint8Array.fromBase64(body)) : body;
  } catch {
    return '';
  }
}
