/* global tab */
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { describeSuspendedTab } from './suspended-tab-cases.js';
import { navigateAway, freezeTab, TEST_OPTIONS, setUpTabs } from './suspended-tab-setup.js';
import { startOpenReply, sendMessage, waitForMessages, waitForState, readStoredMessages } from './tab-actions.js';

const openTab = setUpTabs();

describeSuspendedTab('is frozen', { openTab, suspend: freezeTab });
describeSuspendedTab('is in the back/forward cache', { openTab, suspend: navigateAway });

test('a freeze interrupts a turn that waits for a tool', TEST_OPTIONS, async (t) => {
  const [suspended, other] = [await openTab(t), await openTab(t)];
  await suspended.evaluate(() => {
    tab.turn = tab.getOutcome(tab.session.send('Ask'));
    return tab.waitUntil(async () => JSON.stringify(await tab.dumpDatabase()).includes('toolCall'));
  });
  const resume = await freezeTab(suspended);
  assert.equal(await sendMessage(other, 'Next'), 'completed');
  await resume();
  assert.equal(await suspended.evaluate(() => tab.turn), 'interrupted');
  await waitForMessages(suspended, ['Ask', 'Asking (interrupted)', 'Next', 'Re: Next']);
});

test('a freeze aborts a compaction', TEST_OPTIONS, async (t) => {
  const [suspended, other] = [await openTab(t), await openTab(t)];
  await suspended.evaluate(async () => {
    await tab.session.append(tab.createMessages(0, 40));
    tab.model.isSilent = true;
    tab.compaction = tab.getOutcome(tab.session.compact());
  });
  await waitForState(other, 'compacting');
  const resume = await freezeTab(suspended);
  assert.equal(await sendMessage(other, 'Next'), 'completed');
  await resume();
  assert.equal(await suspended.evaluate(() => tab.compaction), 'aborted');
  await waitForState(suspended, 'idle');
  assert.equal((await readStoredMessages(suspended)).length, 42);
});

test('a tab that closes its sessions while it is being frozen blocks no other tab', TEST_OPTIONS, async (t) => {
  const [suspended, other] = [await openTab(t), await openTab(t)];
  await startOpenReply(suspended);
  await suspended.evaluate(() =>
    addEventListener('freeze', () => (tab.closed = tab.sessions.close()), { capture: true }),
  );
  const resume = await freezeTab(suspended);
  assert.equal(await sendMessage(other, 'Next'), 'completed');
  await resume();
  assert.deepEqual(await suspended.evaluate(() => Promise.all([tab.turn, tab.getOutcome(tab.closed)])), [
    'interrupted',
    'done',
  ]);
});

test(
  'a frozen tab does not block the deletion of the database, and gets a deleted event on resume',
  TEST_OPTIONS,
  async (t) => {
    const [suspended, other] = [await openTab(t), await openTab(t)];
    const resume = await freezeTab(suspended);
    await other.evaluate(
      () => new Promise((resolve) => (indexedDB.deleteDatabase(tab.name).onsuccess = () => resolve())),
    );
    await resume();
    await suspended.evaluate(() => tab.waitUntil(() => tab.events.some(({ type }) => type === 'deleted')));
  },
);

test('a reply continues in a tab that is only hidden', TEST_OPTIONS, async (t) => {
  const hidden = await openTab(t);
  await startOpenReply(hidden);
  await (await openTab(t)).bringToFront();
  await hidden.evaluate(() => tab.waitUntil(() => document.hidden));
  assert.equal(await hidden.evaluate(() => (tab.model.finish(), tab.turn)), 'completed');
});

describe('a call whose page is suspended at each of its transactions in turn', () => {
  const calls = {
    send: { start: () => tab.session.send('Mine'), outcomes: ['completed', 'interrupted'] },
    append: { start: () => tab.session.append([{ role: 'user', content: 'Mine' }]), outcomes: ['done'] },
    pin: { start: () => tab.session.pin('m0'), outcomes: ['done'] },
    import: { start: () => tab.sessions.import(tab.file), outcomes: ['done'] },
  };

  /** Recreates `chat` with two messages, and sets `tab.file` to an export with a third. */
  async function resetChat() {
    await tab.sessions.delete('chat');
    tab.session = await tab.sessions.start({ id: 'chat' });
    await tab.session.append(tab.createMessages(0, 2));
    const copy = await tab.openSessions({ storage: 'memory' });
    await copy.import(await tab.sessions.export());
    await (await copy.get('chat')).append([{ role: 'user', content: 'Mine' }]);
    tab.file = await copy.export();
  }

  const createSuspendScript = (start, transactionNumber) => `new Promise((resolve) => {
    const cancel = tab.suspendAtTransaction(${transactionNumber}, resolve);
    tab.call = tab.getOutcome((${start})());
    tab.call.then(() => resolve(cancel()));
  })`;

  for (const [name, { start, outcomes }] of Object.entries(calls)) {
    test(
      `${name} takes effect once, and does not disturb a reply that another tab started`,
      TEST_OPTIONS,
      async (t) => {
        const [suspended, other] = [await openTab(t), await openTab(t)];
        let transactionNumber = 1;
        for (
          ;
          await suspended.evaluate(`(${resetChat})().then(() => ${createSuspendScript(start, transactionNumber)})`);
          transactionNumber++
        ) {
          await other.evaluate(async () => void (tab.session = await tab.sessions.get('chat')));
          await startOpenReply(other);
          await suspended.evaluate(() => {
            dispatchEvent(new Event('pageshow'));
            return tab.waitUntil(() => tab.getSnapshotTexts().includes('Hold'));
          });
          assert.equal(
            await other.evaluate(() => (tab.model.finish(), tab.turn)),
            'completed',
            `At transaction ${transactionNumber}`,
          );
          const outcome = await suspended.evaluate(() => tab.call);
          assert.ok(outcomes.includes(outcome), `At transaction ${transactionNumber} the outcome is ${outcome}`);
          await suspended.evaluate(() => tab.session.append([]));
          const effectCount = await suspended.evaluate(async () => {
            await tab.readAndVerifyChat(tab.sessions, 'chat');
            const messages = await tab.getMessagesOfAllBranches(await tab.sessions.get('chat'));
            return messages.filter(({ text, pinned }) => text === 'Mine' || pinned).length;
          });
          assert.equal(effectCount, 1, `At transaction ${transactionNumber}`);
        }
        assert.ok(transactionNumber > 1);
      },
    );
  }
});
