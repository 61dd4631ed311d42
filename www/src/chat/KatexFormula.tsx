import katex from 'katex';
import 'katex/dist/katex.min.css';
import { useMemo, type ReactNode } from 'react';

const maxTexLength = 5000;
/** Commands with which a short input can keep KaTeX busy for minutes: macro definitions and huge column counts. */
const expensiveCommands =
  /\\([egx]?def|(future)?let|(new|renew|provide)command)(?![a-z])|\\begin\s*\{align(ed)?at\*?\}(?!\s*\{\d\})/;

/** With `trust: false`, a formula cannot create links, images, classes or styles. */
function renderTex(tex: string, displayMode: boolean) {
  if (tex.length > maxTexLength || expensiveCommands.test(tex)) return null;
  try {
    return katex.renderToString(tex, { displayMode, trust: false, strict: false, maxSize: 10 });
  } catch {
    return null;
  }
}

export default function KatexFormula({
  tex,
  isDisplay,
  fallback,
}: {
  tex: string;
  isDisplay: boolean;
  fallback: ReactNode;
}) {
  const html = useMemo(() => renderTex(tex, isDisplay), [tex, isDisplay]);
  return html === null ? fallback : <span dangerouslySetInnerHTML={{ __html: html }} />;
}
