// Runs the cases of tests/node/api in Chromium, on IndexedDB.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { after, describe, test } from 'node:test';
import { fromRoot } from '../../scripts/lib/project.js';
import { bundleScript, startBrowser } from '../support/browser.js';

const alias = {
  'node:test': './tests/node/api/in-page/test.js',
  'node:assert/strict': './tests/node/api/in-page/assert.js',
};
const files = readdirSync(fromRoot('tests/node/api')).filter((name) => name.endsWith('.test.js'));
const source = `
  export { cases, run } from 'node:test';
  import { cases } from 'node:test';
  export const counts = [];
  ${files.map((name) => `await import('./tests/node/api/${name}'); counts.push(cases.length);`).join('\n')}`;

const browser = await startBrowser({
  routes: { '/cases.js': await bundleScript({ source, alias, external: ['chatfold', 'chatfold/*'] }) },
});
after(() => browser.close());
const page = await browser.newPage();
const { names, counts } = await page.evaluate(async () => {
  const loaded = await import('/cases.js');
  return { names: loaded.cases.map(({ name }) => name), counts: loaded.counts };
});

for (const [fileIndex, file] of files.entries()) {
  describe(file, () => {
    for (let index = counts[fileIndex - 1] ?? 0; index < counts[fileIndex]; index += 1) {
      test(names[index], { timeout: 60_000 }, async () => {
        await page.evaluate(async (caseIndex) => (await import('/cases.js')).run(caseIndex), index);
        assert.deepEqual(browser.errors.splice(0), []);
      });
    }
  });
}
