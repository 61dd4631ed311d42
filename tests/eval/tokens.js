// Scores the token estimate on texts with known counts: as it is, and after three turns of reported usage.
// Usage: npm run eval:tokens -- DIR
import { openSessions } from 'chatfold';
import { printTable, readData } from './data.js';

const TARGETS = { median: 0.08, undercount: 0.2, calibrated: 0.1 };
const OTHER_TOKENIZERS = ['cl100k', 'smollm2'];
const TURN_COUNT = 3;
/** The tokens that a chat template adds. */
const TEMPLATE_TOKENS = { message: 4, request: 3 };

const rows = readData('token-counts.jsonl');
const classes = [...new Set(rows.map((row) => row.class))];
const computeMedian = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const computeMedianAbsolute = (errors) => computeMedian(errors.map(Math.abs));
const formatPercent = (fraction) => (fraction * 100).toFixed(1);

/** Returns the relative error on `row` as a draft, in a chat of other texts of its class whose usage `tokenizer` reported. */
async function measureCalibratedError(row, tokenizer) {
  const sameClassRows = rows.filter((other) => other.class === row.class);
  const earlier = Array.from(
    { length: 2 * TURN_COUNT },
    (_, n) => sameClassRows[(sameClassRows.indexOf(row) + 1 + n) % sameClassRows.length],
  );
  function client({ messages }) {
    const sent = earlier.slice(0, messages.length);
    const reply = earlier[messages.length];
    const inputTokens = sent.reduce(
      (sum, one) => sum + one[tokenizer] + TEMPLATE_TOKENS.message,
      TEMPLATE_TOKENS.request,
    );
    return [reply.text, { type: 'usage', inputTokens, outputTokens: reply[tokenizer] }];
  }
  const sessions = await openSessions({ storage: 'memory', client });
  const session = await sessions.start();
  for (let turn = 0; turn < TURN_COUNT; turn++) await session.send(earlier[2 * turn].text);
  const { tokens } = await session.preview(row.text);
  await sessions.close();
  return tokens.draft / (row[tokenizer] + TEMPLATE_TOKENS.message) - 1;
}

const sessions = await openSessions({ storage: 'memory' });
const scores = [];
for (const row of rows) {
  const score = {
    class: row.class,
    quarter: row.text.length / 4 / row.o200k - 1,
    o200k: sessions.estimateTokens(row.text) / row.o200k - 1,
  };
  for (const tokenizer of OTHER_TOKENIZERS) score[tokenizer] = await measureCalibratedError(row, tokenizer);
  scores.push(score);
}
await sessions.close();

const getErrors = (column, name) => scores.filter((one) => !name || one.class === name).map((one) => one[column]);
console.log('Median error in percent. Bias keeps the sign: below zero is an undercount.\n');
printTable(
  ['Class', 'Characters / 4', 'o200k', 'o200k bias', ...OTHER_TOKENIZERS.map((name) => `${name}, calibrated`)],
  [...classes, ''].map((name) => [
    name || 'All',
    formatPercent(computeMedianAbsolute(getErrors('quarter', name))),
    formatPercent(computeMedianAbsolute(getErrors('o200k', name))),
    formatPercent(computeMedian(getErrors('o200k', name))),
    ...OTHER_TOKENIZERS.map((tokenizer) => formatPercent(computeMedianAbsolute(getErrors(tokenizer, name)))),
  ]),
);

const meetsTargets =
  computeMedianAbsolute(getErrors('o200k')) <= TARGETS.median &&
  classes.every((name) => computeMedian(getErrors('o200k', name)) >= -TARGETS.undercount) &&
  OTHER_TOKENIZERS.every((tokenizer) => computeMedianAbsolute(getErrors(tokenizer)) <= TARGETS.calibrated);
console.log(meetsTargets ? '\nEvery target is met.' : '\nA target is missed.');
process.exitCode = meetsTargets ? 0 : 1;
