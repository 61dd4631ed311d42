const client = ({ purpose, messages }) =>
  purpose === 'summary' ? 'They counted to six.' : `Got ${messages.at(-1).text}`;

/** Sends six messages and compacts, unless the store already has that chat. Returns a report of what is stored. */
export async function runChatScenario(openSessions, options) {
  const sessions = await openSessions({ client, ...options });
  const stored = await sessions.latest();
  const session = stored ?? (await sessions.start({ contextWindow: 8000, compaction: { keepRecentMessages: 2 } }));
  if (!stored) {
    for (let turn = 1; turn <= 6; turn++) await session.send(`${turn} é😀 ${'and so on '.repeat(40)}`);
    await session.compact();
  }
  const { messages } = await session.getMessages();
  const turns = messages.filter((message) => message.role !== 'summary');
  const report = {
    resumed: stored !== null,
    prefixes: turns.map((message) => message.text.split(' and')[0]),
    compacted: turns.filter((message) => message.compacted).length,
    summary: session.summary?.split('\n')[0],
  };
  await sessions.close();
  return report;
}

/** Writes a report, or its error, into the `<output>` element that the test reads. */
export async function showReport(id, report) {
  const output = Object.assign(document.createElement('output'), { id });
  output.textContent = JSON.stringify(await report.catch((error) => ({ failed: `${error}` })));
  document.body.append(output);
}
