import type { Message } from 'chatfold';

/** An extractive summary ends in a part with its quotes, under a heading that is meant for the model. */
const quotesHeading = /^(\s*)Quotes from earlier in this conversation.*/;

function splitSummary({ parts, text }: Message) {
  const last = parts.at(-1);
  const quoted = last?.type === 'text' && quotesHeading.test(last.text) ? last.text : '';
  return { written: text.slice(0, text.length - quoted.length), quoted };
}

export const getTextWithoutQuotes = (summary: Message) => splitSummary(summary).written;

/** Returns the full summary, with its quotes under a user-facing heading. */
export function formatSummary(summary: Message, lineBreak = '\n') {
  const { written, quoted } = splitSummary(summary);
  return (
    written +
    quoted.replace(quotesHeading, '$1Quotes from the chat, oldest first:').replace(/(?<=\S)\n(?=.)/g, lineBreak)
  );
}
