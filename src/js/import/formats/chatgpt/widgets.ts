// Markdown for the content that ChatGPT can write as a marker, a directive or a component.
import { asObject, findNonBlank, asArray, asString, type JsonObject } from '../../coerce.js';

/** Formats rows of cells as a Markdown table, with the first row as its header. */
export function formatTable(rows: string[][]): string {
  const columnCount = rows.reduce((max, row) => Math.max(max, row.length), 0);
  const [header, ...body] = rows.map((row) => row.map((cell) => cell.replace(/\s+/g, ' ').replace(/\\?\|/g, '\\|')));
  if (!header || columnCount === 0) return '';
  const paddedHeader = Array.from({ length: columnCount }, (_, index) => header[index] ?? '');
  return [paddedHeader, paddedHeader.map(() => '---'), ...body].map((row) => `| ${row.join(' | ')} |`).join('\n');
}

/** Formats a chart's data as a table. Returns '' if `chart` has no data. */
export function formatChart({ data, series, meta }: JsonObject): string {
  const rows = asArray(data).map(asObject);
  const keys = [...new Set(rows.flatMap(Object.keys))];
  if (keys.length === 0) return '';
  const labels = new Map(asArray(series).map((entry) => [asObject(entry).dataKey, asObject(entry).label]));
  const formatCell = (value: unknown) => (typeof value === 'string' ? value : (JSON.stringify(value) ?? ''));
  const table = formatTable([
    keys.map((key) => findNonBlank(labels.get(key), key)),
    ...rows.map((row) => keys.map((key) => formatCell(row[key]))),
  ]);
  const { title, description, footer } = asObject(meta);
  return [formatBold(title), asString(description), table, asString(footer)].filter(Boolean).join('\n\n');
}

export const formatBold = (value: unknown): string => findNonBlank(value) && `**${asString(value).trim()}**`;

/** The attributes of a writing block that ChatGPT shows above its text. */
export const DRAFT_HEADERS = ['title', 'recipient', 'cc', 'bcc', 'subject'];
