// An MCP tool's output holds its images in base64. Counted as text, one screenshot would fill most windows.

import type { FilePart, Json, ToolResultPart } from '../../types/index.js';
import { isRecord } from '../shared/client.js';

export function extractImages(output: Json): Pick<ToolResultPart, 'output' | 'files'> {
  const files: FilePart[] = [];
  const strippedOutput = mapImages(output, (data, mediaType) => {
    files.push({ type: 'file', mediaType, url: `data:${mediaType};base64,${data}` });
    return '';
  });
  return files.length > 0 ? { output: strippedOutput, files } : { output };
}

export function inlineImages({ output, files = [] }: ToolResultPart): Json {
  const payloads = files.map(({ url = '' }) => url.slice(url.indexOf(',') + 1));
  return files.length > 0 ? mapImages(output, (data) => data || (payloads.shift() ?? '')) : output;
}

function mapImages(output: Json, mapData: (data: string, mediaType: string) => string): Json {
  if (!isRecord(output) || !Array.isArray(output.content)) return output;
  const content = output.content.map((item) => {
    if (!isRecord(item) || item.type !== 'image' || typeof item.data !== 'string' || typeof item.mimeType !== 'string')
      return item;
    return { ...item, data: mapData(item.data, item.mimeType) };
  });
  return { ...output, content };
}
