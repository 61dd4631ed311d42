// Prints the rows of the storage benchmark as Markdown tables.

const formatNumber = (value) => Number(value.toPrecision(3)).toLocaleString('en');
const formatMs = (value) => `${formatNumber(value)} ms`;

const TABLES = [
  {
    matchesRow: (row) => 'times' in row,
    columns: ['Work', 'chatfold', 'Dexie', 'Raw IndexedDB', 'Dexie ÷ chatfold'],
    getCells: ({ times }) => [
      formatMs(times.chatfold),
      formatMs(times.dexie),
      formatMs(times.raw),
      formatNumber(times.dexie / times.chatfold),
    ],
  },
  {
    matchesRow: (row) => 'large' in row,
    columns: ['Work', 'Small', 'Large', 'Growth'],
    getCells: ({ small, large }) => [formatMs(small), formatMs(large), formatNumber(large / small)],
  },
  {
    matchesRow: (row) => 'value' in row,
    columns: ['Work', 'Measured'],
    getCells: ({ value, unit }) => [`${formatNumber(value)} ${unit}`],
  },
];

/** Prints `rows`, and returns true if every row is within its limit. */
export function printReport(rows) {
  const printRow = (cells) => console.log(`| ${cells.join(' | ')} |`);
  for (const { matchesRow, columns, getCells } of TABLES.filter(({ matchesRow }) => rows.some(matchesRow))) {
    printRow(columns);
    printRow(columns.map(() => '---'));
    for (const row of rows.filter(matchesRow)) printRow([row.work, ...getCells(row)]);
    console.log();
  }
  const exceeding = rows.filter(({ value, limit }) => value >= limit);
  for (const { work, limit, unit } of exceeding) console.error(`Not under ${limit} ${unit}: ${work}`);
  return exceeding.length === 0;
}
