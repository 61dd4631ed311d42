// Builders of the parts that tests expect.
import { IMAGE_URL } from './fixtures.js';

export const textPart = (value) => ({ type: 'text', text: value });
export const reasoningPart = (value) => ({ type: 'reasoning', text: value });
export const sourcePart = (url, title) => ({ type: 'source', url, title });
export const toolParts = (id, name, input, output, fields) => [
  { type: 'toolCall', id, name, input },
  { type: 'toolResult', id, name, output, ...fields },
];
export const IMAGE_PART = { type: 'file', mediaType: 'image/png', url: IMAGE_URL };
