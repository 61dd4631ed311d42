/* global tab */
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { TEST_OPTIONS } from './suspended-tab-setup.js';
import { startOpenReply, sendMessage, waitForMessages, waitForState, readStoredMessages } from './tab-actions.js';

/** Registers the tests that apply to every way of suspending a tab. */
export function describeSuspendedTab(description, { openTab, suspend, hasLocks = true }) {
  describe(`a tab that ${description}`, () => {
    const openTwoTabs = async (t) => [await openTab(t, { hasLocks }), await openTab(t, { hasLocks })];

    test(
      'blocks no other tab while it observes a reply, and catches up with the next reply',
      TEST_OPTIONS,
      async (t) => {
        const [suspended, other] = await openTwoTabs(t);
        await startOpenReply(other);
        await waitForMessages(suspended, ['Hold', 'Begun (streaming)']);
        const resume = await suspend(suspended);
        await other.evaluate(() => (tab.model.finish(), tab.turn));
        await startOpenReply(other);
        await other.evaluate(() => tab.model.emit(' unheard'));
        await resume();
        await other.evaluate(() => tab.model.emit(' and heard'));
        await waitForMessages(suspended, ['Hold', 'Begun', 'Hold', 'Begun unheard and heard (streaming)']);
        assert.equal(await other.evaluate(() => (tab.model.finish(), tab.turn)), 'completed');
        await waitForState(suspended, 'idle');
        assert.equal(await sendMessage(suspended, 'Back'), 'completed');
      },
    );

    test(
      "interrupts its own reply, and does not disturb another tab's reply when it resumes",
      TEST_OPTIONS,
      async (t) => {
        const [suspended, other] = await openTwoTabs(t);
        await startOpenReply(suspended);
        await suspended.evaluate(() => {
          tab.queued = tab.assertRejects(tab.session.send('Queued', { id: 'queued' }), 'conflict');
          return tab.waitUntil(async () => JSON.stringify(await tab.dumpDatabase()).includes('Queued'));
        });
        const resume = await suspend(suspended);
        const before = ['Hold', 'Begun (interrupted)', 'Queued'];
        await waitForMessages(other, before);
        await startOpenReply(other);
        await resume();
        const { outcome, reply } = await suspended.evaluate(() => tab.result);
        assert.deepEqual([outcome, reply.text, reply.sequence], ['interrupted', 'Begun', 1]);
        await other.evaluate(() => tab.model.emit(' again'));
        await waitForMessages(suspended, [...before, 'Hold', 'Begun again (streaming)']);
        assert.deepEqual(await suspended.evaluate(() => tab.session.getSnapshot().queued), []);
        assert.equal(await other.evaluate(() => (tab.model.finish(), tab.turn)), 'completed');
        assert.equal(await suspended.evaluate(async () => (await tab.queued).messageId), 'queued');
        await waitForMessages(suspended, [...before, 'Hold', 'Begun again']);
        assert.deepEqual(await readStoredMessages(suspended), await readStoredMessages(other));
      },
    );

    test(
      'keeps its whole reply if it is the only tab, and on resume runs the calls made during suspension',
      TEST_OPTIONS,
      async (t) => {
        const page = await openTab(t, { hasLocks });
        await startOpenReply(page);
        await page.evaluate(() => {
          const startCalls = () =>
            (tab.calls ??= [tab.session.setTitle('Left'), tab.session.send('Late')].map(tab.getOutcome));
          addEventListener('pagehide', startCalls);
          document.addEventListener('freeze', startCalls);
          tab.model.emit(' unsaved');
        });
        await (
          await suspend(page)
        )();
        assert.deepEqual(await page.evaluate(() => Promise.all([tab.turn, ...tab.calls])), [
          'interrupted',
          'done',
          'completed',
        ]);
        await waitForMessages(page, ['Hold', 'Begun unsaved (interrupted)', 'Late', 'Re: Late']);
      },
    );

    test("takes no lock for a call from an event handler that runs before chatfold's", TEST_OPTIONS, async (t) => {
      const [suspended, other] = await openTwoTabs(t);
      await suspended.evaluate(async () => {
        await tab.sessions.close();
        const startCalls = () => (tab.turn ??= tab.getOutcome(tab.session.send('Late')));
        for (const type of ['pagehide', 'freeze']) addEventListener(type, startCalls, { capture: true });
        tab.sessions = await tab.openSessions({ name: tab.name, client: tab.model });
        tab.session = await tab.sessions.get('chat');
        await tab.session.send('First');
      });
      const resume = await suspend(suspended);
      assert.equal(await sendMessage(other, 'Next'), 'completed');
      await resume();
      await waitForMessages(other, ['First', 'Re: First', 'Next', 'Re: Next', 'Late', 'Re: Late']);
    });

    test('aborts its open transaction, and commits it once when it resumes', TEST_OPTIONS, async (t) => {
      const [suspended, other] = await openTwoTabs(t);
      await other.evaluate(async () => void (tab.release = await tab.stallDatabase(tab.name)));
      await suspended.evaluate(() => {
        tab.calls = [tab.session.setTitle('Title'), tab.sessions.list(), tab.session.append(tab.createMessages(0, 2))];
        return tab.waitUntil(async () => (await navigator.locks?.query())?.held.length !== 0);
      });
      const resume = await suspend(suspended);
      await other.evaluate(() => tab.release());
      assert.equal(await sendMessage(other, 'Meanwhile'), 'completed');
      await resume();
      await suspended.evaluate(() => Promise.all(tab.calls).then(() => {}));
      await waitForMessages(other, ['Meanwhile', 'Re: Meanwhile', 'Text item0x', 'Text item1x']);
      assert.equal(await other.evaluate(() => tab.session.title), 'Title');
    });
  });
}
