import type { InlineCode, Nodes, Root } from 'mdast';
import { findAndReplace } from 'mdast-util-find-and-replace';
import type { Processor } from 'unified';

// A formula contains no backtick, which masks code here, and never extends past the start of another formula.
const formulaPattern = new RegExp(
  [
    /\\[\\$]/,
    /\\\((?<round>(?:[^\\`]|\\[^()])+)\\\)/,
    /\\\[(?<square>(?:[^\\`]|\\[^[\]])+)\\\]/,
    /(?<!\$)\$\$(?<double>(?:[^\\`$]|\\[^])+)\$\$(?!\$)/,
    // Pandoc's rule, which ignores "$5 and $10". Also, no word may touch either delimiter, except the "th" of "nth".
    /(?<![\w$])\$(?!\s)(?<single>(?:[^\\`$\n]|\\.)+)(?<!\s)\$(?=th\b|[^\w$]|$)/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);

const hasMathSymbols = (tex: string) => /[\\^_=+<>]/.test(tex);

/** Filters out false positives: escaped brackets in prose, and dollar signs for money. */
function isFormula({ round, square, double, single }: Partial<Record<string, string>>, isOnOwnLine: boolean) {
  if (square) return isOnOwnLine || hasMathSymbols(square);
  if (double) return isOnOwnLine || hasMathSymbols(double) || double === double.trim();
  if (single) return hasMathSymbols(single) || !/^[\d,.)/].*\s\p{L}{2}/u.test(single);
  return round !== undefined;
}

const maskCharacters: Partial<Record<Nodes['type'], string>> = {
  code: '`',
  inlineCode: '`',
  link: 'x',
  image: 'x',
  definition: 'x',
};

/** Returns `text` with code and links masked. Offsets are unchanged. */
function maskCodeAndLinks(text: string, tree: Root) {
  const characters = text.split('');
  function maskNode(node: Nodes) {
    const maskCharacter = maskCharacters[node.type];
    if (maskCharacter && node.position)
      characters.fill(maskCharacter, node.position.start.offset, node.position.end.offset);
    else if ('children' in node) node.children.forEach(maskNode);
  }
  maskNode(tree);
  return characters.join('');
}

/** Becomes `<data value="…">`, which `Markdown` shows as a formula. */
function createFormulaNode(tex: string, isDisplay: boolean): InlineCode {
  const hProperties = { value: tex, className: [isDisplay ? 'display' : 'inline'] };
  return { type: 'inlineCode', value: tex, data: { hName: 'data', hProperties } };
}

/**
 * Replaces each formula with a numbered placeholder, so that Markdown cannot parse its symbols as emphasis, lists or
 * cells.
 */
function extractFormulas(text: string, tree: Root) {
  const formulas: InlineCode[] = [];
  let withPlaceholders = '';
  let copiedLength = 0;
  for (const { 0: match, index: start, groups = {} } of maskCodeAndLinks(text, tree).matchAll(formulaPattern)) {
    const end = start + match.length;
    const before = text.slice(text.lastIndexOf('\n', start) + 1, start);
    if (!isFormula(groups, /^[\s>]*$/.test(before) && /^[ \t]*(\r?\n|$)/.test(text.slice(end)))) continue;
    const delimiterLength = groups.single ? 1 : 2;
    const tex = text.slice(start + delimiterLength, end - delimiterLength);
    const unquoted = /^\s*>/.test(before) ? tex.replace(/\n[ \t>]*/g, '\n') : tex;
    withPlaceholders += `${text.slice(copiedLength, start)}\uFDD0${formulas.length}\uFDD1`;
    formulas.push(createFormulaNode(unquoted, Boolean(groups.square ?? groups.double)));
    copiedLength = end;
  }
  return { formulas, textWithPlaceholders: withPlaceholders + text.slice(copiedLength) };
}

/** A remark plugin for maths as models write it: between `$`, `$$`, `\(` and `\)`, or `\[` and `\]`. */
export function remarkMaths(this: Processor) {
  const parse = this.parser!;
  this.parser = (text, file) => {
    const originalTree = parse(text, file) as Root;
    if (!/\$|\\[([]/.test(text)) return originalTree;
    const { formulas, textWithPlaceholders } = extractFormulas(text, originalTree);
    if (formulas.length === 0) return originalTree;
    const tree = parse(textWithPlaceholders, file) as Root;
    findAndReplace(tree, [/\uFDD0(\d+)\uFDD1/g, (_: string, index: string) => formulas[Number(index)] ?? false]);
    return tree;
  };
}
