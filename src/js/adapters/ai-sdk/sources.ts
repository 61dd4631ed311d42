// The fields of an AI SDK source other than its URL and title are stored in `providerData.aiSdk`.

import type { SourceDocumentUIPart, SourceUrlUIPart } from 'ai';
import type { Json, SourcePart } from '../../types/index.js';
import { getProviderData } from '../shared/client.js';

type UISource = SourceUrlUIPart | SourceDocumentUIPart;

/** `index` provides the `sourceId` of a source that did not come from the AI SDK. */
export function toUISource(source: SourcePart, index: number): UISource {
  const { url, title } = source;
  const fields = { sourceId: `source-${index}`, ...getProviderData(source, 'aiSdk') };
  if (url !== undefined) return { ...fields, type: 'source-url', url, ...(title !== undefined && { title }) };
  return { mediaType: 'application/octet-stream', ...fields, type: 'source-document', title: title ?? '' };
}

export function toSourcePart(source: UISource): SourcePart {
  const { sourceId, providerMetadata, title } = source;
  const document = source.type === 'source-document' && { mediaType: source.mediaType, filename: source.filename };
  // This drops the fields that the SDK leaves undefined.
  const aiSdk = JSON.parse(JSON.stringify({ sourceId, providerMetadata, ...document })) as Json;
  return {
    type: 'source',
    ...(source.type === 'source-url' && { url: source.url }),
    ...(title && { title }),
    providerData: { aiSdk },
  };
}
