/* global tab */
// Test actions in a tab, for Playwright or Puppeteer.

export const waitForMessages = (page, expected) =>
  page.evaluate(
    (expected) =>
      tab
        .waitUntil(() => String(tab.getSnapshotTexts()) === String(expected))
        .catch(() => tab.assertEqual(tab.getSnapshotTexts(), expected)),
    expected,
  );

export const waitForState = (page, state) =>
  page.evaluate((state) => tab.waitUntil(() => tab.session.state === state), state);

export const readStoredMessages = (page) => page.evaluate(() => tab.readAndVerifyChat(tab.sessions, 'chat'));

/** Starts a reply that streams until the test finishes it. `tab.turn` resolves to its outcome. */
export const startOpenReply = (page) =>
  page.evaluate(() => {
    tab.turn = tab.getOutcome((tab.result = tab.session.send('Hold')));
    return tab.waitUntil(() => tab.getSnapshotTexts().at(-1) === 'Begun (streaming)');
  });

export const sendMessage = (page, text) => page.evaluate((text) => tab.getOutcome(tab.session.send(text)), text);
