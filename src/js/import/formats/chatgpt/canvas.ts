import type { TextChange, TextDocument, DocumentEditParser } from '../../document-edits.js';
import { asObject, findNonBlank, asArray, asString, type JsonObject } from '../../coerce.js';

/**
 * `create_textdoc` has the full text. `update_textdoc` applies Python regular expressions to the most recently written
 * canvas.
 */
export const parseCanvasEdit: DocumentEditParser = ({ name: tool, input }, documents) => {
  const { name, type, content, updates } = asObject(input);
  if (tool === 'canmore.create_textdoc') {
    // The arguments of a truncated call are not valid JSON, and are kept as raw text in `input`.
    const document = createCanvas(name, type, findNonBlank(content, asObject(input).input));
    return { key: document.name, document };
  }
  if (tool !== 'canmore.update_textdoc') return undefined;
  return { key: [...documents.keys()].at(-1) ?? '', changes: asArray(updates).map(asObject).map(parseCanvasUpdate) };
};

/** Reads the canvases that the user wrote and sent with a message. */
export const readUserCanvases = (metadata: JsonObject): TextDocument[] =>
  asArray(asObject(metadata.canvas).user_created_textdocs)
    .map(asObject)
    .map(({ title, type, content }) => createCanvas(title, type, asString(content)));

function createCanvas(name: unknown, type: unknown, content: string): TextDocument {
  const mediaType = asString(type).startsWith('code') ? 'text/plain' : 'text/markdown';
  return { name: findNonBlank(name, 'Canvas'), mediaType, text: content };
}

const MATCH_ALL_PATTERN = /^\^?(?:\.|\[\\s\\S\])[*+]\$?$/;

function parseCanvasUpdate({ pattern, replacement: rawReplacement, multiple }: JsonObject): TextChange {
  const replacement = asString(rawReplacement);
  const [prefix = '', modes = ''] = /^\(\?([ims]+)\)/.exec(asString(pattern)) ?? [];
  const source = asString(pattern).slice(prefix.length);
  const flags = [...new Set(`s${modes}${multiple === true ? 'g' : ''}`)].join('');
  return {
    replacement,
    apply(document) {
      if (MATCH_ALL_PATTERN.test(source)) return replacement;
      const expression = compilePattern(source, flags);
      if (!expression?.test(document)) return undefined;
      return document.replace(expression, (...groups: unknown[]) => expandReplacement(replacement, groups));
    },
  };
}

/** Python's anchors, which JavaScript would parse as the letters A and Z. */
const ANCHORS: Record<string, string> = { '\\A': '(?<![^])', '\\Z': '(?![^])' };

/** Compiles a Python pattern. Returns undefined if it is invalid or could backtrack catastrophically. */
function compilePattern(source: string, flags: string): RegExp | undefined {
  const structure = source.replace(/\\s[*+]\??(?!\\s)/g, '').replace(/\\.|\[(?:\\.|[^\]\\])*\]/gs, '.');
  const quantifierCount = structure.match(/[*+{]/g)?.length ?? 0;
  const alternationCount = structure.match(/[?|]/g)?.length ?? 0;
  if (quantifierCount > 1 || alternationCount > 6 || /\)[*+{]/.test(structure)) return undefined;
  const translated = source.replace(/\\./gs, (escape) => ANCHORS[escape] ?? escape);
  try {
    // A pattern with a leading `.*` matches at the start or not at all. Anchoring it avoids a quadratic search.
    return new RegExp(/^\(?\.[*+]/.test(source) ? `(?<![^])${translated}` : translated, flags);
  } catch {
    return undefined;
  }
}

const ESCAPES: Record<string, string> = { n: '\n', t: '\t', '\\': '\\' };

const expandReplacement = (template: string, groups: unknown[]): string =>
  template.replace(
    /\\(?:g<(\d+)>|([1-9])|([nt\\]))/g,
    (_, bracketedGroup?: string, digitGroup?: string, letter?: string) =>
      letter ? (ESCAPES[letter] ?? '') : asString(groups[Number(bracketedGroup ?? digitGroup)]),
  );
