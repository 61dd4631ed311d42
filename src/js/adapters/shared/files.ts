import type { Chunk, PromptFilePart, PromptMessage, PromptPart } from '../../types/index.js';

export function hasHttpUrl({ url }: PromptFilePart): boolean {
  return /^https?:/i.test(url);
}

/** Returns the payload of a base64 data URL, or undefined for any other URL. */
export function getBase64Payload({ url }: PromptFilePart): string | undefined {
  const header = /^data:[^,]*;base64,/i.exec(url);
  return header ? url.slice(header[0].length) : undefined;
}

/** Returns the media type in lower case, without parameters such as `charset`. */
export function getBaseMediaType({ mediaType }: { mediaType: string }): string {
  return mediaType.replace(/;.*/s, '').trim().toLowerCase();
}

/** Returns false for SVG, which no provider accepts as an image. */
export function isRasterImage(file: PromptFilePart): boolean {
  return /^image\/(?!.*\+xml$)/.test(getBaseMediaType(file));
}

/** Returns the text that replaces a file which the provider does not accept. */
export function formatFileNote({ name = 'unnamed', mediaType }: PromptFilePart): string {
  const label = `Attached file ${JSON.stringify(name)} of type ${JSON.stringify(mediaType)}`;
  return `[${label}. Its content cannot be sent to this model.]`;
}

/** Returns the files of tool results as parts of a user message, since most APIs accept only text in a result. */
export function extractToolResultFiles(parts: PromptPart[]): PromptPart[] {
  return parts.flatMap((part): PromptPart[] => {
    if (part.type !== 'toolResult' || !part.files?.length) return [];
    const label = `[Files in the result of the call ${JSON.stringify(part.id)} to ${JSON.stringify(part.name)}. They are not from the user.]`;
    return [{ type: 'text', text: label }, ...part.files];
  });
}

/** Returns an `omittedFile` chunk for each file that is sent as a note. No API takes a file in an assistant message. */
export function listOmittedFiles(messages: PromptMessage[], canSendFile: (file: PromptFilePart) => boolean): Chunk[] {
  return messages
    .flatMap(({ role, parts }) =>
      [...parts, ...extractToolResultFiles(parts)]
        .filter((part) => part.type === 'file')
        .map((file) => role !== 'assistant' && canSendFile(file)),
    )
    .flatMap((isSent, index): Chunk[] => (isSent ? [] : [{ type: 'omittedFile', index }]));
}
