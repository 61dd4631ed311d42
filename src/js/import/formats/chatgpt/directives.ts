// Converts the plain-text directives that ChatGPT renders as files, writing blocks and citations.
import type { Part } from '../../../types/index.js';
import type { ParsedChat } from '../../chat.js';
import { toAssetParts, formatCitation, toFileParts, toTextParts } from '../../parts.js';
import { asObject, findNonBlank, asArray, asString, type JsonObject } from '../../coerce.js';
import { getAltText } from './markers.js';
import { DRAFT_HEADERS, formatBold } from './widgets.js';
import { getAttribute, createReplacerOutsideCode } from '../markup.js';

const replaceContainerLines = createReplacerOutsideCode(
  /^[ \t]*:{3,}(?:(?<name>[\w-]+)(?:\{(?<attributes>.*)\}|[ \t]+\S.*)?)?[ \t]*$(?:\r?\n)?/,
);
/** Other containers, such as `:::note`, are Markdown that the model wrote for another program. */
const CHATGPT_CONTAINER = /^(writing|contextList|task-stub)$/;
const replaceCitations = createReplacerOutsideCode(
  /(?:&#8203;)?(?<marker>::?(?:contentReference\[oaicite:\d+\]|chatgpt-content-reference|codex-\w+-citation(?:\[[\w-]*\])?)\{(?<attributes>[^{}\n]*)\})(?:&#8203;)?/,
);
const replaceFiles = createReplacerOutsideCode(
  /\{\{file:(?<fileId>file[-_]\w+)\}\}|\]\(sandbox:\/(?:[^()\n]*\/)?(?<created>(?:[^()/\n]|\([^()/\n]*\))+)\)/,
);

/** Returns the converted text of `reply`, and the files that it links to. */
export function convertDirectives(reply: string, metadata: JsonObject, chat: ParsedChat): Part[] {
  // The metadata key of an agent's file references varies, so every array is searched.
  const findReference = (markup: string): JsonObject =>
    Object.values(metadata)
      .flatMap(asArray)
      .map(asObject)
      .find(({ matched_text }) => asString(matched_text).includes(markup)) ?? {};
  const files: Part[] = [];

  const cited = replaceCitations(unwrapContainers(reply), ({ marker = '', attributes = '' }) => {
    const reference = findReference(marker);
    const file = { url: getAttribute('git_url', attributes), title: /\bpath=(\S+)/.exec(attributes)?.[1] };
    const replacement = findNonBlank(
      getAltText(reference),
      asObject(reference.model_dil_v2).fallbackMarkdown,
      formatCitation(reference),
      formatCitation(file),
    );
    if (!replacement && reference.type !== 'hidden')
      chat.addSkipped('citation', 'The export does not say what ChatGPT showed for it.');
    return replacement;
  });
  const markdown = replaceFiles(cited, ({ fileId, created }, markup) => {
    const name = created ?? findNonBlank(findReference(markup).file_name, fileId);
    files.push(...(created ? toFileParts('', '', name) : toAssetParts(fileId, '', name)));
    return created ? markup : name;
  });
  return [...toTextParts(markdown), ...files];
}

/** Removes the opening and closing lines of ChatGPT's containers, and keeps their headers and content. */
function unwrapContainers(reply: string): string {
  const openNames: string[] = [];
  const unwrapped = replaceContainerLines(reply, ({ name, attributes = '' }, line) => {
    if (name) openNames.push(name);
    if (!CHATGPT_CONTAINER.test(name ?? openNames.pop() ?? '')) return line;
    const headers = DRAFT_HEADERS.map((key) => formatBold(getAttribute(key, attributes))).filter(Boolean);
    return headers.map((header) => `${header}\n\n`).join('');
  });
  return unwrapped === reply ? reply : unwrapped.trimEnd();
}
