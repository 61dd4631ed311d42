import { readCodeSamples } from './samples.js';

/** Returns the code of each fenced block of `language` in docs/guides/GUIDE.md. */
export const readGuideCodeBlocks = (guide, language) =>
  readCodeSamples(`docs/guides/${guide}.md`).flatMap((sample) => (sample.language === language ? [sample.code] : []));
