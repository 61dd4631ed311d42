// Helpers for the markup that an app stores in a reply's text and renders as something else.
import type { Part } from '../../types/index.js';
import { toTextFileParts } from '../parts.js';

const FENCED_CODE =
  /^[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?(?<fence>`{3,}(?=[^`\n]*$)|~{3,})[^]*?(?:^[ \t>]*\k<fence>[`~]*[ \t]*$|(?![^]))/;
const INLINE_CODE = /(?<!`)(?<backticks>`+)(?!`)[^\n]*?(?<!`)\k<backticks>(?!`)/;
/** Matches a fenced code block or a code span. Needs the `m` flag. */
export const CODE = new RegExp(`${FENCED_CODE.source}|${INLINE_CODE.source}`);

type NamedGroups = Record<string, string | undefined>;

/**
 * Returns a function that replaces the matches of `pattern` outside code. Its callback gets the named groups and the
 * match.
 */
export function createReplacerOutsideCode(
  pattern: RegExp,
): (reply: string, replace: (groups: NamedGroups, markup: string) => string) => string {
  const markupPattern = new RegExp(pattern.source, 'm');
  const codeOrMarkup = new RegExp(`(?<code>${CODE.source})|${pattern.source}`, 'gm');
  return (reply, replace) => {
    if (!markupPattern.test(reply)) return reply;
    return reply.replace(codeOrMarkup, (match, ...details: unknown[]) => {
      const groups = details.at(-1) as NamedGroups;
      return groups.code ?? replace(groups, match);
    });
  };
}

export const getAttribute = (name: string, attributes: string): string =>
  new RegExp(`(?:^|\\s)${name}="([^"]*)"`).exec(attributes)?.[1] ?? '';

const replaceArtifacts = createReplacerOutsideCode(
  /<(?<tag>antArtifact|xaiArtifact)(?<attributes>(?:\s+\w+="[^"]*")+)\s*>(?<content>(?:(?!<\k<tag>\s)[^])*?)<\/\k<tag>>/,
);

/** Extracts the artifacts that Grok, and older versions of Claude, embed in a reply as tags. */
export function extractArtifacts(reply: string): { rest: string; artifacts: Part[] } {
  const artifacts: Part[] = [];
  const rest = replaceArtifacts(reply, ({ attributes = '', content = '' }) => {
    const mediaType =
      getAttribute('(?:contentType|type)', attributes) === 'text/markdown' ? 'text/markdown' : 'text/plain';
    artifacts.push(
      ...toTextFileParts(
        getAttribute('title', attributes) || 'Artifact',
        mediaType,
        content.replace(/^\s*\n/, '').trimEnd(),
      ),
    );
    return '';
  });
  return { rest, artifacts };
}
