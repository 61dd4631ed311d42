// An excerpt may begin or end inside any construct, so a Markdown parser would leave unmatched delimiters.
type TextRange = readonly [start: number, end: number];

const joinPatterns = (...patterns: RegExp[]) => new RegExp(patterns.map(({ source }) => source).join('|'), 'dgmu');

// In these patterns, each capture group is a delimiter to remove.
const codePattern = joinPatterns(/(`{3,}[\w+#-]+)[^]*?(`{3,}|(?![^]))/, /(?<!`)(`)[^`\n]+(`)/);
const prosePatterns = [
  // Horizontal rules, and a table's header separator.
  joinPatterns(/^([ |:]*-[-|: ]{2,})$/),
  joinPatterns(/^…?((?: *(?:#{1,6} |[-*+] |> ?))+)/),
  joinPatterns(/(!?\[)[^[\]\n]*(\])(\([^\s)]*(?:\)|(?![^])))/, /^…[^[\]\n]*(\])(\([^\s)]*\))/),
  joinPatterns(
    /(?<![\w*])(\*)[^\s*](?:[^*\n]*[^\s*])?(\*)(?![\w*])/,
    /(?<![\p{L}\p{N}_])(_)[^\s_](?:[^_\n]*[^\s_])?(_)(?![\p{L}\p{N}_])/u,
  ),
  joinPatterns(/(?<![\w*])(\*{2,3}|~~)(?=[^\s*])/, /(?<=[^\s*])(\*{2,3}|~~)(?![\w*])/, /(`+)/),
  joinPatterns(/^(\|)/, /(\|)$/),
];

const findDelimiters = (text: string, pattern: RegExp) =>
  [...text.matchAll(pattern)].flatMap(({ indices }) => indices!.slice(1).filter((range) => range !== undefined));

/**
 * Returns the code units of `text`, with '' for each Markdown delimiter so that offsets stay valid. A delimiter in
 * which one of `keptRanges` starts is kept, such as a link's URL.
 */
export function stripMarkdown(text: string, keptRanges: readonly TextRange[] = []) {
  const outsideCode = text.replace(codePattern, (match) => match.replace(/[^\n]/g, 'x'));
  const delimiters = [
    ...findDelimiters(text, codePattern),
    ...prosePatterns.flatMap((pattern) => findDelimiters(outsideCode, pattern)),
  ];
  const characters = text.split('');
  for (const [start, end] of delimiters) {
    if (!keptRanges.some(([offset]) => offset >= start && offset < end)) characters.fill('', start, end);
  }
  return characters;
}
