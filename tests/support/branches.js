// Visits every branch of a chat through the public API, in Node or in a page.

const getAllMessages = async (session) => (await session.getMessages({ limit: 100_000 })).messages;
export const excludeSummaries = (messages) => messages.filter(({ role }) => role !== 'summary');

/**
 * Activates each branch in turn, returns the results of `visit(messages, sharedCount)`, and restores the active branch.
 * `sharedCount` is the count of leading user and assistant messages that an earlier visit received.
 */
export async function mapBranches(session, visit, forkIndex = -1) {
  const messages = await getAllMessages(session);
  const results = [await visit(messages, Math.max(forkIndex, 0))];
  for (const [messageIndex, { branch }] of excludeSummaries(messages).entries()) {
    if (messageIndex <= forkIndex) continue;
    const switchToBranch = async (index) =>
      session.switchBranch(excludeSummaries(await getAllMessages(session))[messageIndex].id, index);
    for (let index = 0; index < branch.count; index++) {
      if (index === branch.index) continue;
      await switchToBranch(index);
      results.push(...(await mapBranches(session, visit, messageIndex)));
      await switchToBranch(branch.index);
    }
  }
  return results;
}

/** Returns the user and assistant messages of all branches, each once. */
export const getMessagesOfAllBranches = async (session) =>
  (await mapBranches(session, (messages, sharedCount) => excludeSummaries(messages).slice(sharedCount))).flat();
