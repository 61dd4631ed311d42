// Parses the component markup in ChatGPT's replies: Markdown with JSX-style tags and Svelte-style template blocks.
// Anything that is not a known, well-formed tag stays text.
import { MAX_DEPTH } from '../../../limits.js';
import { CODE } from '../markup.js';

/** A tag, or a template block: `#each`, `#if`, `:else`, `@body`, `@module` or `{}` (an interpolation). */
export interface MarkupElement {
  name: string;
  /** Each value is JavaScript source. A template block has only `expression`. */
  attributes: Record<string, string>;
  children: MarkupNode[];
  /** The source of the opening tag. */
  source: string;
  /** Whether text precedes the element on its line. */
  isMidLine: boolean;
}

export type MarkupNode = string | MarkupElement;

interface OpenElement {
  element: MarkupElement;
  /** The indentation of the element's content, which Markdown would read as a code block. */
  indent: number;
}

const TAG_NAMES = new Set(
  `Cite Citation CodeCite FileCite MemoryCite Entity Link LinkCard FollowUp FileNavList Chart MapWidgetV2 AsyncImage
  AsyncImageGroup AsyncVideo CodeBlock WritingBlock AppBlock escape svg badge bold caption code italic label math
  strikethrough text title underline blockquote box col row flow flow-item pressable form card carousel carousel-item
  carousel-media-item divider grid grid-item list list-item popover popover-trigger popover-content spacer table
  table-section table-row table-cell button checkbox date-picker input radio-group radio segmented-control select slider
  textarea icon favicon`.split(/\s+/),
);
/** The content of these tags is not parsed. */
const RAW_TAG = /^(CodeBlock|WritingBlock|AppBlock|escape|svg|code)$/;
const MARKER_OR_MATH = /\uE200[^\uE200\uE201]*\uE201|\\\(.{0,500}?\\\)|\\\[[^]{0,2000}?\\\]|\\[<{]/;
const INDENTED_BLOCK = /(?<=\n\r?\n)(?<indented>(?:(?: {4}|\t).*(?:\r?\n)?)+)/;
const LIST_ITEM = /^[ \t]*(?:[-*+]|\d+[.)]) /m;
const TOKEN = new RegExp(
  `${CODE.source}|${INDENTED_BLOCK.source}|${MARKER_OR_MATH.source}|<(?<opening>[\\w-]+)|</(?<closing>[\\w-]+)>|\\{(?<ending>/each|/if)\\}|(?<brace>\\{)`,
  'gm',
);
const ATTRIBUTE =
  /\s+(?<name>[\w:-]+)(?:=(?:"(?<double>[^"]*)"|'(?<single>[^']*)'|(?<bare>[\w.%#:-]+)|(?<brace>\{)))?/y;
const TAG_END = /\s*(?<slash>\/?)>/y;
const CONTENT_INDENT = /[ \t\r]*\n(?:[ \t\r]*\n)*(?<indent>[ \t]*)/y;
export const STRING_LITERAL = /"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\]|\\[^])*`/;
/** Each unbalanced brace costs a scan to the end of the reply. */
const MAX_UNBALANCED_BRACES = 20;

export const parseComponents = (reply: string): MarkupNode[] => new ComponentParser(reply).parse();

/** Returns the index after the bracket that closes the one at `start`, or -1. */
export function findClosingBracket(source: string, start: number): number {
  const tokens = new RegExp(`${STRING_LITERAL.source}|(?<opening>[[{])|(?<closing>[\\]}])`, 'g');
  tokens.lastIndex = start;
  let depth = 0;
  for (const { groups, index } of source.matchAll(tokens)) {
    if (groups?.opening) depth += 1;
    if (groups?.closing && --depth === 0) return index + 1;
  }
  return -1;
}

const isInSentence = ({ isMidLine }: MarkupElement, next: MarkupNode | undefined): boolean =>
  isMidLine || (typeof next === 'string' && /^[ ,:]/.test(next));

class ComponentParser {
  readonly #reply: string;
  readonly #root: MarkupNode[] = [];
  readonly #stack: OpenElement[] = [];
  /** The index of the first character that is not in the tree yet. */
  #offset = 0;
  #unbalancedBraceCount = 0;

  constructor(reply: string) {
    this.#reply = reply;
  }

  parse(): MarkupNode[] {
    const tokens = new RegExp(TOKEN);
    const firstListIndex = LIST_ITEM.exec(this.#reply)?.index ?? Infinity;
    for (let match; (match = tokens.exec(this.#reply));) {
      const { indented, opening, closing, ending, brace } = match.groups ?? {};
      // Inside an element or a list, an indented block is content and not code.
      if (indented && (this.#stack.length > 0 || match.index > firstListIndex)) tokens.lastIndex = match.index + 1;
      else if (opening && TAG_NAMES.has(opening)) this.#parseTag(opening, match.index);
      else if (brace) this.#parseTemplateBlock(match.index);
      else if (closing) this.#closeElement(closing, match.index, tokens.lastIndex);
      else if (ending) this.#closeElement(ending.replace('/', '#'), match.index, tokens.lastIndex);
      tokens.lastIndex = Math.max(tokens.lastIndex, this.#offset);
    }
    this.#appendText(this.#reply.length);
    while (this.#stack.length > 0) this.#popUnclosedElement();
    return this.#root;
  }

  get #siblings(): MarkupNode[] {
    return this.#stack.at(-1)?.element.children ?? this.#root;
  }

  #matchAt(pattern: RegExp, index: number): { groups: Record<string, string | undefined>; end: number } | undefined {
    pattern.lastIndex = index;
    const match = pattern.exec(this.#reply);
    return match ? { groups: match.groups ?? {}, end: pattern.lastIndex } : undefined;
  }

  #findClosingBrace(start: number): number {
    const end = this.#unbalancedBraceCount < MAX_UNBALANCED_BRACES ? findClosingBracket(this.#reply, start) : -1;
    if (end < 0) this.#unbalancedBraceCount += 1;
    return end;
  }

  #appendText(end: number): void {
    const indent = this.#stack.at(-1)?.indent ?? 0;
    const text = this.#reply.slice(this.#offset, end);
    if (text) this.#siblings.push(text.replace(/\n([ \t]+)/g, (_, spaces: string) => `\n${spaces.slice(indent)}`));
    this.#offset = end;
  }

  #appendElement(name: string, attributes: MarkupElement['attributes'], start: number, end: number): MarkupElement {
    this.#appendText(start);
    const previous = this.#siblings.at(-1);
    const isMidLine = typeof previous === 'string' && /\S/.test(previous.slice(previous.lastIndexOf('\n') + 1));
    const element = { name, attributes, children: [], source: this.#reply.slice(start, end), isMidLine };
    this.#siblings.push(element);
    this.#offset = end;
    return element;
  }

  #openElement(element: MarkupElement): void {
    const indent = this.#matchAt(CONTENT_INDENT, this.#offset)?.groups.indent?.length;
    this.#stack.push({ element, indent: indent ?? this.#stack.at(-1)?.indent ?? 0 });
  }

  #closeElement(name: string, start: number, end: number): void {
    const depth = this.#stack.findLastIndex(({ element }) => element.name === name);
    if (depth < 0) return;
    this.#appendText(start);
    while (this.#stack.length > depth + 1) this.#popUnclosedElement();
    this.#stack.pop();
    this.#offset = end;
  }

  /** An unclosed tag within a sentence is prose about that tag. Otherwise the reply was cut off inside it. */
  #popUnclosedElement(): void {
    const element = this.#stack.pop()?.element;
    if (element && isInSentence(element, element.children[0]))
      this.#siblings.splice(-1, 1, element.source, { ...element, name: '#if', source: '' });
  }

  #parseTag(name: string, start: number): void {
    const attributes: MarkupElement['attributes'] = {};
    let index = start + `<${name}`.length;
    for (let match; (match = this.#matchAt(ATTRIBUTE, index));) {
      const { name: key = '', double, single, bare, brace } = match.groups;
      index = brace ? this.#findClosingBrace(match.end - 1) : match.end;
      if (index < 0) return;
      attributes[key] = brace
        ? this.#reply.slice(match.end, index - 1)
        : JSON.stringify(double ?? single ?? bare ?? true);
    }
    const tagEnd = this.#matchAt(TAG_END, index);
    if (!tagEnd || this.#stack.length >= MAX_DEPTH) return;
    const element = this.#appendElement(name, attributes, start, tagEnd.end);
    if (tagEnd.groups.slash) return;
    if (RAW_TAG.test(name)) this.#parseRawContent(element);
    else this.#openElement(element);
  }

  #parseRawContent(element: MarkupElement): void {
    const closingTag = `</${element.name}>`;
    const closingIndex = this.#reply.indexOf(closingTag, this.#offset);
    if (closingIndex >= 0) return this.#appendRawText(element, closingIndex, closingTag.length);
    if (isInSentence(element, this.#reply[this.#offset]) || !element.name.endsWith('Block'))
      return void this.#siblings.splice(-1, 1, element.source);
    // The model sometimes closes a code block with a fence. Otherwise the reply was cut off.
    const fenceIndex = element.name === 'CodeBlock' ? this.#reply.indexOf('\n```\n', this.#offset) : -1;
    if (fenceIndex >= 0) this.#appendRawText(element, fenceIndex, '\n```'.length);
    else this.#appendRawText(element, this.#reply.length, 0);
  }

  #appendRawText(element: MarkupElement, end: number, delimiterLength: number): void {
    element.children.push(this.#reply.slice(this.#offset, end));
    this.#offset = end + delimiterLength;
  }

  #parseTemplateBlock(start: number): void {
    const keyword = this.#matchAt(/\{(?<keyword>#each|#if|:else|@body|@module)\b/y, start)?.groups.keyword ?? '';
    if ((!keyword && this.#stack.length === 0) || this.#stack.length >= MAX_DEPTH) return;
    const end = this.#findClosingBrace(start);
    if (end < 0) return;
    const expression = this.#reply.slice(start + 1 + keyword.length, end - 1).trim();
    const element = this.#appendElement(keyword || '{}', { expression }, start, end);
    if (keyword.startsWith('#')) this.#openElement(element);
  }
}
