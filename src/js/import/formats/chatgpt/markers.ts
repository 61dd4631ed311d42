// Converts the inline markers that ChatGPT renders as entities, links, citations and widgets.
import type { Part } from '../../../types/index.js';
import type { ParsedChat } from '../../chat.js';
import { formatCitation, formatMarkdownLink, pagesToSourceParts } from '../../parts.js';
import { asObject, findNonBlank, asArray, tryParseJson, asString, type JsonObject } from '../../coerce.js';
import { formatCodeBlock } from '../../markdown/sanitize.js';
import { formatChart } from './widgets.js';
import { CODE } from '../markup.js';

/**
 * Matches a kind and its values between private-use characters, or `【3†source】` in older exports. A stopped reply may
 * end inside a marker.
 */
const MARKER =
  /\uE200[a-z_]+(?:\uE202[^\uE200\uE201]*(?:\uE201|$)|\uE201)|【[^【】†]*†[^【】]*】|【\{"image_fetch":[^【】]*】/g;
/** Other text between these brackets is prose, unless a reference matches it. */
const BRACKET_MARKER = /^【(\d+(:\d+)?†|[^†]*†L\d+|\{"image_fetch")/;
const HIGHLIGHTS = /[\uE203-\uE206]/g;
const SEARCH_RESULT = /^turn\d+[a-z]+\d+$/;

/** Maps a reference's `type` to its marker kind, where the two differ. */
const MARKER_KINDS: [RegExp, string][] = [
  [/webpage/, 'cite'],
  [/^file$/, 'filecite'],
  [/^nav_list$/, 'navlist'],
  [/^image_v2$/, 'i'],
];

interface InlineMarker {
  text: string;
  kind: string;
  values: string[];
}

function parseMarker(marker: string): InlineMarker {
  if (marker.startsWith('【{')) return { text: marker, kind: 'image_fetch', values: [marker.slice(1, -1)] };
  // `【12:0†source】` cites an uploaded file, and `【3†source】` a page.
  if (marker.startsWith('【')) return { text: marker, kind: /^【\d+:/.test(marker) ? 'filecite' : 'cite', values: [] };
  const [kind = '', ...values] = marker.replace(/[\uE200\uE201]/g, '').split('\uE202');
  return { text: marker, kind, values };
}

const getMarkerKind = ({ type }: JsonObject): string =>
  MARKER_KINDS.find(([pattern]) => pattern.test(asString(type)))?.[1] ?? asString(type);

/** Replaces each marker in `reply` with text or Markdown links. */
export function replaceMarkers(reply: string, metadata: JsonObject, results: SearchResults, chat: ParsedChat): string {
  if (!/[\uE200\uE203【]/.test(reply)) return reply;
  const markers = Array.from(reply.matchAll(MARKER), ([marker]) => parseMarker(marker));
  const references = matchReferences(markers, asArray(metadata.content_references).map(asObject));
  const citations = new Map(
    asArray(metadata.citations)
      .map(asObject)
      .map((entry) => [entry.start_ix, asObject(entry.metadata)]),
  );
  const codeBlocks = reply.matchAll(new RegExp(CODE, 'gm'));
  let nextCode = codeBlocks.next().value;
  let markerIndex = 0;
  let countedOffset = 0;
  let codePointCount = 0;

  const resolveMarker = (_: string, offset: number): string => {
    const marker = markers[markerIndex] as InlineMarker;
    const reference = references[markerIndex] ?? {};
    markerIndex += 1;
    // `start_ix` counts code points.
    codePointCount += Array.from(reply.slice(countedOffset, offset)).length;
    countedOffset = offset;
    const cited = citations.get(codePointCount);
    while (nextCode && nextCode.index + nextCode[0].length <= offset) nextCode = codeBlocks.next().value;
    const isBracketed = marker.text.startsWith('【');
    if (isBracketed && !cited && nextCode && nextCode.index <= offset) return marker.text;
    const pages = cited ? [cited] : findCitedPages(reference, marker, results);
    const replacement = findNonBlank(getAltText(reference), formatMarker(marker, cited ?? reference, pages));
    if (replacement || (isBracketed && !BRACKET_MARKER.test(marker.text))) return replacement || marker.text;
    // ChatGPT renders nothing for a hidden reference.
    if (reference.type !== 'hidden')
      chat.addSkipped(describeMarker(marker), 'The export does not say what ChatGPT showed for it.');
    return '';
  };
  const resolved = reply.replace(MARKER, resolveMarker);
  return markers.length > 0 || /\uE203[^]*\uE204/.test(reply) ? resolved.replace(HIGHLIGHTS, '') : resolved;
}

/**
 * Returns the reference of each marker. References without `matched_text` are paired by order, and only if the counts
 * are equal.
 */
function matchReferences(markers: InlineMarker[], allReferences: JsonObject[]): (JsonObject | undefined)[] {
  const byText = new Map(allReferences.map((reference) => [asString(reference.matched_text).trim(), reference]));
  const referencesWithoutText = allReferences.filter(
    ({ matched_text, type }) => !findNonBlank(matched_text) && type !== 'sources_footnote',
  );
  const unmatchedMarkers = markers.filter((marker) => !byText.has(marker.text));
  const kinds = new Set(unmatchedMarkers.map(({ kind }) => kind));
  const matchesKind = (reference: JsonObject, index: number) =>
    !kinds.has(getMarkerKind(reference)) || getMarkerKind(reference) === unmatchedMarkers[index]?.kind;
  const groups: [InlineMarker[], JsonObject[]][] =
    unmatchedMarkers.length === referencesWithoutText.length && referencesWithoutText.every(matchesKind)
      ? [[unmatchedMarkers, referencesWithoutText]]
      : [...kinds].map((kind) => [
          unmatchedMarkers.filter((marker) => marker.kind === kind),
          referencesWithoutText.filter((entry) => getMarkerKind(entry) === kind),
        ]);
  const paired = new Map(
    groups.flatMap(([group, references]) =>
      group.length === references.length ? group.map((marker, index) => [marker, references[index]] as const) : [],
    ),
  );
  return markers.map((marker) => byText.get(marker.text) ?? paired.get(marker));
}

const readSearchResults = (metadata: JsonObject): JsonObject[] =>
  asArray(metadata.search_result_groups)
    .flatMap((group) => asArray(asObject(group).entries))
    .map(asObject);

/** Pages by the id that citations use, such as `turn0search3`. */
export type SearchResults = Pick<ReadonlyMap<string, JsonObject>, 'get'>;

/** Indexes the search results in these messages' metadata. An id that stands for several URLs is left out. */
export function indexSearchResults(metadataList: JsonObject[]): SearchResults {
  const groups = Map.groupBy(metadataList.flatMap(readSearchResults), (page) => formatResultId(asObject(page.ref_id)));
  const index = new Map<string, JsonObject>();
  for (const [id, [page = {}, ...others]] of groups) {
    if (others.every(({ url }) => url === page.url)) index.set(id, page);
  }
  return index;
}

/** Returns the Markdown that the export gives for a reference, or '' if that only repeats the marker. */
export const getAltText = ({ alt }: JsonObject): string =>
  /\uE200|【[^【】]*†/.test(asString(alt)) ? '' : asString(alt);

const formatResultId = ({ turn_index, ref_type, ref_index }: JsonObject): string =>
  `turn${String(turn_index)}${asString(ref_type)}${String(ref_index)}`;

function findCitedPages(reference: JsonObject, { values }: InlineMarker, results: SearchResults): JsonObject[] {
  const referencePages = [...asArray(reference.items), ...asArray(reference.fallback_items), reference.item, reference]
    .map(asObject)
    .filter(({ url }) => asString(url));
  return referencePages.length > 0
    ? referencePages
    : (values.join(' ').match(/\bturn\d+[a-z]+\d+/g) ?? [])
        .map((id) => results.get(id))
        .filter((page) => page !== undefined);
}

/** Formats a marker from its own values and the `pages` that it cites. */
function formatMarker({ kind, values }: InlineMarker, reference: JsonObject, pages: JsonObject[]): string {
  const [first = '', second] = values.filter((value) => !SEARCH_RESULT.test(value));
  const cited = pages.map(formatCitation).join('');
  const payload = tryParseJson(first);
  if (kind === 'cite' || kind === 'filecite')
    return cited || (findNonBlank(reference.name) && ` (${asString(reference.name)})`);
  // An entity's payload is `[category, name, disambiguation]`.
  if (Array.isArray(payload)) return findNonBlank(payload[1], reference.name, payload[0]);
  if (typeof payload === 'object') return formatWidget(asObject(payload)) + cited;
  return (
    formatMarkdownLink(first || asString(second), second) ||
    (pages.length === 1 && first && formatMarkdownLink(first, pages[0]?.url)) ||
    first + cited
  );
}

/** `selections` has `[id, name]` pairs of products. Other widgets have a `content`. */
function formatWidget(widget: JsonObject): string {
  const names = asArray(widget.selections).map((selection) => asString(asArray(selection)[1]));
  const contents = Object.entries(widget).map(([type, value]) => formatWidgetContent(type, asObject(value).content));
  return [asString(widget.name), ...names, ...contents].filter(Boolean).join(', ');
}

function formatWidgetContent(type: string, content: unknown): string {
  if (typeof content !== 'string') return formatChart(asObject(content));
  if (type.startsWith('app_block')) return formatCodeBlock(content, 'html');
  return type.startsWith('math') ? `\\[${content}\\]` : content;
}

const describeMarker = ({ kind, values }: InlineMarker): string =>
  kind.endsWith('cite') ? 'citation' : `"${kind}" widget ${values.join(' ')}`.trim();

/** Returns source parts for a message's cited pages and search results. */
export function parseSources(metadata: JsonObject): Part[] {
  const references = asArray(metadata.content_references).map(asObject);
  const items = references
    .flatMap((entry) => [entry, ...asArray(entry.items), ...asArray(entry.fallback_items), ...asArray(entry.sources)])
    .map(asObject);
  const pages = [
    ...items.flatMap((item) => [item, ...asArray(item.supporting_websites)]),
    ...asArray(metadata.citations).map((entry) => asObject(entry).metadata),
    ...readSearchResults(metadata),
  ];
  return pagesToSourceParts(pages.filter((page) => /^https?:/.test(asString(asObject(page).url))));
}
