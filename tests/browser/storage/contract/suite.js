// The store's contract, for any browser.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { readFixture } from '../../../fixtures/files.js';
import { callInPage, serveScript } from '../setup.js';
import { CASES } from './cases.js';
import { FIXTURE_CASES } from './upgrade.js';

const TEST_OPTIONS = { timeout: 240_000 };

/** `launch` returns `{ page, close }`. The page must have `goto(url)` and `evaluate(function, argument)`. */
export function describeContract(browserName, launch) {
  describe(browserName, () => {
    let server, browser;
    before(async () => {
      server = await serveScript(new URL('page.js', import.meta.url));
      browser = await launch();
      await browser.page.goto(server.url);
    });
    after(() => Promise.all([browser?.close(), server?.close()]));

    for (const [storage, cases] of Object.entries(CASES)) {
      for (const title of Object.keys(cases)) {
        test(`${storage}: ${title}`, TEST_OPTIONS, () => callInPage(browser.page, 'runCase', storage, title));
      }
    }

    test('a compacted chat is the same after a reload, and can be continued', TEST_OPTIONS, async () => {
      const state = await callInPage(browser.page, 'chatAndCompact');
      const summaries = state.messages.filter(({ role }) => role === 'summary');
      assert.ok(summaries.length > 1);
      assert.equal(state.messages.length, 82 + summaries.length);
      assert.match(state.request.messages[0].text, /A summary\./);
      await browser.page.goto(`${server.url}/?reloaded`);
      assert.deepEqual(await callInPage(browser.page, 'resumeChat'), { state, reply: 'Re: Next' });
    });

    for (const [name, cases] of Object.entries(FIXTURE_CASES)) {
      for (const title of Object.keys(cases)) {
        test(`${name}: ${title}`, TEST_OPTIONS, () =>
          callInPage(browser.page, 'runUpgradeCase', title, readFixture(name)),
        );
      }
    }
  });
}
