// Converts the component tags in ChatGPT's replies, such as `<box>`, `<Cite/>` and `<CodeBlock>`, to Markdown and files.
import type { Part } from '../../../types/index.js';
import type { ParsedChat } from '../../chat.js';
import { formatCodeBlock } from '../../markdown/sanitize.js';
import { formatCitation, formatMarkdownLink, toTextFileParts } from '../../parts.js';
import { asObject, findNonBlank, asArray, asString, type JsonObject } from '../../coerce.js';
import type { SearchResults } from './markers.js';
import { DRAFT_HEADERS, formatBold, formatChart, formatTable } from './widgets.js';
import { type MarkupNode, parseComponents } from './component-parser.js';
import { type Component, type ComponentNode, TemplateExpander } from './component-template.js';

/** Opening tags that HTML, XML and prose do not have. A reply without one is left unchanged. */
const DISTINCTIVE_TAGS = [
  /^<(\w*Cite|Citation)\s[^]*\b(refs?|ref_id|citation_id)=|^<MemoryCite\s*\/>/,
  /^<(Entity\s[^]*\bvalue|Link(Card)?\s[^]*\b(url|ref)|Chart\s[^]*\bcontent|FollowUp\s[^]*\bquery)=/,
  /^<(Async\w+|WritingBlock|AppBlock|FileNavList|MapWidgetV2)\s+\w|^<CodeBlock\b[^]*(?<!\/)>$/,
  /^<(box|row|col|grid|card|flow|list|carousel)\s[^]*\b(gap|padding|radius|border|align|justify|columns|marker)\b/,
  /^<(text|title|caption|badge|divider|icon)\s[^]*\b(size|color|weight)=/,
  /^<(box|escape|divider|table-row|list-item|grid-item)\s*\/?>|^\{@body\s[^]*\bDIL\./,
];
/** Separates blocks while rendering. It is a noncharacter, so no text contains it. */
const BLOCK_BREAK = '\uFDD0';
const EMPHASIS_DELIMITERS: Record<string, string> = { bold: '**', italic: '*', strikethrough: '~~', underline: '' };

interface ConvertedReply {
  markdown: string;
  files: Part[];
}

export function convertComponents(
  reply: string,
  metadata: JsonObject,
  searchResults: SearchResults,
  chat: ParsedChat,
): ConvertedReply {
  const nodes = /<[A-Za-z]/.test(reply) ? parseComponents(reply) : [];
  const hasComponents = metadata.model_dil_v2
    ? nodes.some((node) => typeof node !== 'string')
    : hasDistinctiveTag(nodes);
  if (!hasComponents) return { markdown: reply, files: [] };

  const expander = new TemplateExpander();
  const renderer = new ComponentRenderer(indexCitedUrls(reply, metadata), searchResults, chat);
  const markdown = renderer.renderBlocks(expander.expandNodes(nodes));
  if (!expander.isIncomplete && (markdown || renderer.files.length > 0)) return { markdown, files: renderer.files };
  chat.addSkipped('interactive component', 'Its content is computed by a script, so its source is attached as a file.');
  return { markdown, files: [...renderer.files, ...toTextFileParts('Component source', 'text/plain', reply)] };
}

const hasDistinctiveTag = (nodes: MarkupNode[]): boolean =>
  nodes.some(
    (node) =>
      typeof node !== 'string' &&
      (DISTINCTIVE_TAGS.some((pattern) => pattern.test(node.source)) || hasDistinctiveTag(node.children)),
  );

/** Maps the source of each tag to the URLs that `genui_components` lists for its range of code points. */
function indexCitedUrls(reply: string, metadata: JsonObject): Map<string, string[]> {
  const codePoints = Array.from(reply);
  const citations = asArray(metadata.genui_components)
    .map(asObject)
    .filter(({ type }) => type === 'cite');
  return new Map(
    citations.map(({ start_index, end_index, safe_urls }) => [
      codePoints.slice(Number(start_index), Number(end_index)).join(''),
      asArray(safe_urls)
        .map(asString)
        .filter((url) => !url.startsWith('https://images.openai.com/')),
    ]),
  );
}

const toBlock = (markdown: string): string => BLOCK_BREAK + markdown + BLOCK_BREAK;

/** Returns the descendants with this name, without those inside another match. */
const findComponents = (nodes: ComponentNode[], name: string): Component[] =>
  nodes.flatMap((node) => {
    if (typeof node === 'string') return [];
    return node.name === name ? [node] : findComponents(node.children, name);
  });

const formatListItem = (marker: string, markdown: string): string =>
  `${marker} ${markdown.replace(/\n(?=.)/g, `\n${' '.repeat(marker.length + 1)}`)}`;

class ComponentRenderer {
  readonly files: Part[] = [];
  readonly #citedUrls: Map<string, string[]>;
  readonly #searchResults: SearchResults;
  readonly #chat: ParsedChat;

  constructor(citedUrls: Map<string, string[]>, searchResults: SearchResults, chat: ParsedChat) {
    this.#citedUrls = citedUrls;
    this.#searchResults = searchResults;
    this.#chat = chat;
  }

  renderBlocks(nodes: ComponentNode[]): string {
    let markdown = '';
    for (const [index, node] of nodes.entries()) {
      const next = nodes[index + 1];
      // A citation brings its own leading space.
      const precedesCitation = typeof next === 'object' && /Cite$|^Citation$/.test(next.name);
      if (typeof node !== 'string') markdown += this.#renderComponent(node);
      else markdown += precedesCitation ? node.replace(/ $/, '') : node;
    }
    return markdown
      .split(BLOCK_BREAK)
      .map((block) => block.trim())
      .filter(Boolean)
      .join('\n\n');
  }

  #renderComponent(component: Component): string {
    const { name, attributes, children, isMidLine } = component;
    const rawText = children.filter((child) => typeof child === 'string').join('');
    switch (name) {
      case 'Cite':
      case 'Citation':
      case 'CodeCite':
      case 'FileCite':
        return this.#renderCitation(component);
      case 'Entity':
        return findNonBlank(attributes.value, this.renderBlocks(children), attributes.query);
      case 'FollowUp':
        return findNonBlank(attributes.value, attributes.label, this.renderBlocks(children), attributes.query);
      case 'Link':
        return this.#renderLink(component);
      case 'LinkCard':
        return toBlock(
          [this.#renderLink(component), asString(attributes.subtitle), asString(attributes.snippet)].join(BLOCK_BREAK),
        );
      case 'CodeBlock': {
        const language = /^[\w+#.-]*/.exec(asString(attributes.language))?.[0];
        return toBlock(formatCodeBlock(rawText.replace(/^[ \t\r]*\n/, '').trimEnd(), language));
      }
      case 'WritingBlock':
        return toBlock([...DRAFT_HEADERS.map((key) => formatBold(attributes[key])), rawText].join(BLOCK_BREAK));
      // Plain text, so that opening the file runs no script.
      case 'AppBlock':
        this.files.push(...toTextFileParts(findNonBlank(attributes.title, 'App'), 'text/plain', rawText.trim()));
        return BLOCK_BREAK;
      case 'svg':
        this.files.push(...toTextFileParts('Drawing', 'text/plain', `${component.source}${rawText}</svg>`));
        return BLOCK_BREAK;
      case 'Chart':
        return toBlock(formatChart(asObject(attributes.content)) || this.#skipComponent(component));
      case 'AsyncImage':
      case 'AsyncImageGroup':
      case 'AsyncVideo':
      case 'FileNavList':
      case 'MapWidgetV2': {
        const link =
          formatMarkdownLink(findNonBlank(attributes.alt, 'Image'), attributes.src) || this.#skipComponent(component);
        return isMidLine ? link : toBlock(link);
      }
      case 'MemoryCite':
      case 'icon':
      case 'favicon':
        return '';
      case 'escape':
        return rawText;
      case 'code':
        return rawText.includes('`') ? `\`\` ${rawText} \`\`` : `\`${rawText}\``;
      case 'math':
        return attributes.block
          ? toBlock(`\\[${asString(attributes.value)}\\]`)
          : `\\(${asString(attributes.value)}\\)`;
      case 'divider':
        return toBlock('---');
      case 'table':
        return toBlock(this.#renderTable(children) || this.renderBlocks(children));
    }
    const markdown = this.#renderContainer(component);
    return isMidLine || attributes.inline || name in EMPHASIS_DELIMITERS ? markdown : toBlock(markdown);
  }

  /** Renders a layout element, a text element or a form control. */
  #renderContainer({ name, attributes, children }: Component): string {
    const options = asArray(attributes.options).map((option) => `- ${findNonBlank(asObject(option).label, option)}`);
    const { label, description, placeholder } = attributes;
    const blocks = [
      asString(label),
      asString(description),
      asString(placeholder),
      this.renderBlocks(children),
      options.join('\n'),
    ];
    const content = blocks.filter(Boolean).join('\n\n');
    if (!content) return '';
    if (attributes.preserveWhitespace && content.includes('\n')) return formatCodeBlock(content);
    switch (name) {
      case 'title':
        return /\*\*|\n/.test(content) ? content : formatBold(content);
      case 'blockquote':
        return content.replace(/^/gm, '> ');
      case 'list-item':
      case 'radio':
        return formatListItem('-', content);
      case 'checkbox':
        return formatListItem('-', `[${(attributes.checked ?? attributes.defaultChecked) ? 'x' : ' '}] ${content}`);
    }
    const delimiter = EMPHASIS_DELIMITERS[name] ?? '';
    return delimiter + content + delimiter;
  }

  #renderTable(children: ComponentNode[]): string {
    const rows = findComponents(children, 'table-row').map((row) => [
      ...(findNonBlank(row.attributes.label) ? [asString(row.attributes.label)] : []),
      ...findComponents(row.children, 'table-cell').map((cell) => this.renderBlocks(cell.children)),
    ]);
    return formatTable(rows);
  }

  #renderLink({ attributes, children }: Component): string {
    const page = this.#searchResults.get(asString(attributes.ref));
    const url = findNonBlank(attributes.url, page?.url);
    const label = findNonBlank(this.renderBlocks(children), attributes.title, page?.title, url);
    return formatMarkdownLink(label, url) || label;
  }

  #renderCitation({ attributes, source }: Component): string {
    const ids = [attributes.ref, attributes.ref_id, attributes.refs].flat().map(asString);
    const pages = ids.map((id) => this.#searchResults.get(id)).filter((page) => page !== undefined);
    const listedPages = this.#citedUrls.get(source)?.map((url) => ({ url })) ?? [];
    const links = (pages.length > 0 ? pages : [attributes, ...listedPages]).map(formatCitation).join('');
    if (!links) this.#chat.addSkipped('citation', 'The export does not say what ChatGPT showed for it.');
    return links;
  }

  #skipComponent({ name, attributes }: Component): string {
    const description = findNonBlank(attributes.alt, asArray(attributes.query).join(', '), attributes.query);
    this.#chat.addSkipped(
      `"${name}" component ${description}`.trim(),
      'The export does not say what ChatGPT showed for it.',
    );
    return '';
  }
}
