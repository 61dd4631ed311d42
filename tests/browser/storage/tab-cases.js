/* global tab */
import assert from 'node:assert/strict';
import { after, afterEach, before, describe, test } from 'node:test';
import { launchChromium } from '../../support/browser.js';
import { createRange } from './assertions.js';
import { callInPage, serveScript } from './setup.js';
import { startOpenReply, waitForMessages, waitForState, readStoredMessages } from './tab-actions.js';

const TEST_OPTIONS = { timeout: 180_000 };

const evaluateIn = (page, callback, value) => page.evaluate(callback, value);

export function describeTabs({ hasLocks }) {
  describe(hasLocks ? 'with Web Locks' : 'without Web Locks', () => {
    let server, browser;
    const [pages, errors] = [[], []];
    before(async () => {
      server = await serveScript(new URL('tab-page.js', import.meta.url));
      browser = await launchChromium({ persistent: true });
      browser.context.on('weberror', (event) => errors.push(event.error()));
    });
    after(() => Promise.all([browser?.close(), server?.close()]));
    afterEach(async () => {
      await Promise.all(pages.splice(0).map((page) => page.close()));
      assert.deepEqual(errors.splice(0), []);
    });

    async function openTab(t, settings) {
      const page = await browser.context.newPage();
      pages.push(page);
      await page.goto(server.url);
      await callInPage(page, 'openTab', { name: `${hasLocks} ${t.name}`, hasLocks, settings });
      return page;
    }
    const openTabs = (t, count, settings) => Promise.all(createRange(0, count).map(() => openTab(t, settings)));

    test('four tabs that send and compact for 200 turns lose and reorder nothing', TEST_OPTIONS, async (t) => {
      const tabs = await openTabs(t, 4, { contextWindow: 600 });
      const runTurns = async (tabIndex) => {
        const log = [];
        const toFailure = ({ code, messageId, reply }) => ({ code, messageId, reply });
        for (let [completedCount, n] = [0, 0]; completedCount < 50; n++) {
          const text = `Some words in item${tabIndex}n${n}x`;
          log.push({ text, ...(await tab.session.send(text).catch(toFailure)) });
          if (log.at(-1).code) await tab.sleep(20 * (tabIndex + 1));
          else if (++completedCount % 12 === tabIndex)
            log.push(await tab.session.compact().then(() => ({}), toFailure));
        }
        return log;
      };
      const logs = await Promise.all(tabs.map((page, tabIndex) => evaluateIn(page, runTurns, tabIndex)));
      for (const page of tabs) await waitForState(page, 'idle');
      // An append waits for any pending compaction.
      await evaluateIn(tabs[0], () =>
        tab.waitUntil(() =>
          tab.session.append([]).then(
            () => true,
            () => false,
          ),
        ),
      );

      const failures = logs.flat().filter(({ code }) => code);
      t.diagnostic(`${failures.length} calls were rejected`);
      assert.deepEqual(
        failures.filter(({ code }) => hasLocks || code !== 'conflict'),
        [],
      );
      const messages = await readStoredMessages(tabs[0]);
      assert.ok(messages.filter(({ role }) => role === 'summary').length >= 4);
      const chatMessages = messages.filter(({ role }) => role !== 'summary');
      if (hasLocks) assert.equal(chatMessages.length, 400);
      for (const [tabIndex, log] of logs.entries()) {
        // A turn that failed after its message was stored has a `messageId`.
        const storedTurns = log.filter(({ outcome, messageId }) => outcome || messageId);
        const ownMessages = chatMessages.filter(
          ({ role, text }) => role === 'user' && text.includes(`item${tabIndex}n`),
        );
        assert.deepEqual(
          ownMessages.map(({ text }) => text),
          storedTurns.map(({ text }) => text),
        );
        for (const { text, reply } of storedTurns.filter(({ outcome }) => outcome)) {
          const answer = chatMessages[chatMessages.findIndex((message) => message.text === text) + 1];
          assert.deepEqual([answer.id, answer.text, answer.status], [reply.id, `Re: ${text}`, 'complete']);
        }
      }
      for (const page of tabs) {
        await evaluateIn(page, (count) => tab.waitUntil(() => tab.session.messageCount === count), messages.length);
        assert.deepEqual(await readStoredMessages(page), messages);
      }
    });

    test('a reply streams in other tabs, also in one that opens meanwhile', TEST_OPTIONS, async (t) => {
      const [writer, early] = await openTabs(t, 2);
      await startOpenReply(writer);
      await evaluateIn(writer, () => tab.model.emit(' and'));
      const late = await openTab(t);
      for (const page of [early, late]) {
        await waitForMessages(page, ['Hold', 'Begun and (streaming)']);
        await waitForState(page, 'responding');
      }
      await evaluateIn(writer, () => tab.model.emit(' more'));
      for (const page of [early, late]) await waitForMessages(page, ['Hold', 'Begun and more (streaming)']);
      assert.equal(await evaluateIn(writer, () => (tab.model.finish(), tab.turn)), 'completed');
      for (const page of [early, late]) {
        await waitForMessages(page, ['Hold', 'Begun and more']);
        await waitForState(page, 'idle');
      }
      // The tab may read the first checkpoint before it receives the reply's broadcast, and then emits an extra update.
      const receivedEvents = (
        await evaluateIn(early, () => tab.events.filter(({ type }) => /^(message|text)/.test(type)))
      ).filter(({ type, message }) => type !== 'messageUpdated' || message.status !== 'streaming');
      assert.deepEqual(
        receivedEvents.map((event) => event.text ?? `${event.type} ${event.message.status}`),
        ['messageAdded complete', 'messageAdded streaming', 'Begun', ' and', ' more', 'messageUpdated complete'],
      );
    });

    test('stop() in another tab interrupts the reply', TEST_OPTIONS, async (t) => {
      const [writer, other] = await openTabs(t, 2);
      await startOpenReply(writer);
      await waitForState(other, 'responding');
      await evaluateIn(other, () => tab.session.stop());
      assert.deepEqual(await evaluateIn(writer, async () => [await tab.turn, tab.model.signal.aborted]), [
        'interrupted',
        true,
      ]);
      await waitForMessages(other, ['Hold', 'Begun (interrupted)']);
    });

    test(
      'when a tab closes, another recovers its reply and its queued message, and continues',
      TEST_OPTIONS,
      async (t) => {
        const [writer, other] = await openTabs(t, 2);
        await startOpenReply(writer);
        await evaluateIn(writer, () => {
          tab.model.emit(' and saved');
          void tab.session.send('Waiting');
          const isStored = async (text) => JSON.stringify(await tab.dumpDatabase()).includes(text);
          return tab.waitUntil(async () => (await isStored('and saved')) && isStored('Waiting'));
        });
        await writer.close();
        await waitForMessages(other, ['Hold', 'Begun and saved (interrupted)', 'Waiting']);
        await waitForState(other, 'idle');
        assert.equal(await evaluateIn(other, async () => (await tab.session.send('Next')).reply.text), 'Re: Next');
        assert.equal((await readStoredMessages(other)).length, 5);
      },
    );

    test('a reply whose only tab was closed opens as interrupted', TEST_OPTIONS, async (t) => {
      const writer = await openTab(t);
      await startOpenReply(writer);
      await writer.close();
      await waitForMessages(await openTab(t), ['Hold', 'Begun (interrupted)']);
    });

    test(`a send during another tab's reply ${hasLocks ? 'is queued' : 'is rejected'}`, TEST_OPTIONS, async (t) => {
      const [writer, other] = await openTabs(t, 2);
      await startOpenReply(writer);
      if (hasLocks) {
        await evaluateIn(other, () => void tab.session.send('Second'));
        await evaluateIn(writer, () => tab.waitUntil(() => tab.session.getSnapshot().queued[0]?.text === 'Second'));
      } else {
        await evaluateIn(other, () => tab.assertRejects(tab.session.send('Second'), 'conflict').then(() => {}));
      }
      assert.equal(await evaluateIn(writer, () => (tab.model.finish(), tab.turn)), 'completed');
      for (const page of [writer, other])
        await waitForMessages(page, ['Hold', 'Begun', ...(hasLocks ? ['Second', 'Re: Second'] : [])]);
    });

    if (!hasLocks) {
      test('a turn that another tab has recovered writes nothing into the next turn', TEST_OPTIONS, async (t) => {
        const [slow, other] = await openTabs(t, 2);
        await startOpenReply(slow);
        // Simulates a blocked main thread, which responds to no other tab.
        await evaluateIn(slow, () => void (BroadcastChannel.prototype.postMessage = () => {}));
        await waitForMessages(other, ['Hold', 'Begun (interrupted)']);
        await startOpenReply(other);
        await evaluateIn(slow, () => tab.waitUntil(() => tab.session.messageCount === 3));
        assert.equal(await evaluateIn(slow, () => (tab.model.finish(), tab.turn)), 'conflict');
        assert.equal(await evaluateIn(other, () => (tab.model.finish(), tab.turn)), 'completed');
        for (const page of [slow, other]) await waitForMessages(page, ['Hold', 'Begun (interrupted)', 'Hold', 'Begun']);
      });
    }

    test('deleting a session ends its reply in another tab', TEST_OPTIONS, async (t) => {
      const [writer, other] = await openTabs(t, 2);
      await startOpenReply(writer);
      await evaluateIn(other, () => tab.sessions.delete('chat'));
      assert.equal(await evaluateIn(writer, () => tab.turn), 'not-found');
      assert.ok(
        await evaluateIn(writer, () => tab.model.signal.aborted && tab.events.some(({ type }) => type === 'deleted')),
      );
      assert.deepEqual(
        (await evaluateIn(other, () => tab.dumpDatabase())).stores.flatMap(({ records }) =>
          records.map(([, value]) => JSON.parse(value)),
        ),
        [await evaluateIn(other, () => tab.sessions.databaseId)],
      );
    });

    for (const isReplaced of [false, true]) {
      test(
        `a late write does not reach a session that was ${isReplaced ? 'replaced' : 'deleted'} without a broadcast`,
        TEST_OPTIONS,
        async (t) => {
          const [writer, other] = await openTabs(t, 2);
          await startOpenReply(writer);
          await evaluateIn(other, () => {
            BroadcastChannel.prototype.postMessage = () => {};
            return tab.sessions.delete('chat');
          });
          if (isReplaced) await evaluateIn(other, () => tab.sessions.start({ id: 'chat' }).then(() => {}));
          const before = await evaluateIn(other, () => tab.dumpDatabase());
          assert.equal(await evaluateIn(writer, () => (tab.model.finish(), tab.turn)), 'not-found');
          assert.deepEqual(await evaluateIn(other, () => tab.dumpDatabase()), before);
        },
      );
    }

    test('a tab restored from the back/forward cache loads the changes that it missed', TEST_OPTIONS, async (t) => {
      const [writer, other] = await openTabs(t, 2);
      await evaluateIn(writer, () => {
        BroadcastChannel.prototype.postMessage = () => {};
        return tab.session.send('Hello');
      });
      await evaluateIn(other, () => void dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true })));
      await waitForMessages(other, ['Hello', 'Re: Hello']);
    });

    test('branches, pins, summaries, titles and notes show in other tabs', TEST_OPTIONS, async (t) => {
      const [writer, other] = await openTabs(t, 2);
      const readView = () => {
        const { context, ...snapshot } = tab.session.getSnapshot();
        return { ...snapshot, tokens: context.currentTokens };
      };
      const changes = [
        () => tab.session.append(tab.createMessages(0, 40)),
        () => tab.session.pin('m2'),
        () => tab.session.compact(),
        () => tab.session.editSummary('Edited.'),
        () => tab.session.regenerate(),
        () => tab.session.edit('m36', 'Instead', { id: 'other' }),
        () => tab.session.switchBranch('other', 0),
        () => tab.session.undoCompaction(),
        () => tab.session.deleteMessage('m5'),
        () => tab.session.setTitle('Title'),
        () => tab.session.updateSettings({ system: 'Be brief.' }),
      ];
      for (const change of changes) {
        const before = await evaluateIn(writer, readView);
        await evaluateIn(writer, change);
        const after = await evaluateIn(writer, readView);
        assert.notDeepEqual(after, before);
        await other
          .waitForFunction(`JSON.stringify((${readView})()) === ${JSON.stringify(JSON.stringify(after))}`)
          .catch(() => {});
        assert.deepEqual(await evaluateIn(other, readView), after, String(change));
      }
      await evaluateIn(other, () => void tab.sessions.subscribe(() => (tab.wasNotified = true)));
      await evaluateIn(writer, () => tab.sessions.memory.save({ path: 'a.md', content: 'Note' }));
      await evaluateIn(other, () => tab.waitUntil(() => tab.wasNotified && tab.events.at(-1).note?.content === 'Note'));
    });
  });
}
