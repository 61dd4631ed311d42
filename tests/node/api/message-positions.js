// The storage positions that a message can have. Storage packs messages into blocks of 64.
import { test } from 'node:test';
import { createChat, concatenatingCompactor, seedMessages } from './support.js';

export const MESSAGE_COUNT = 200;

/** Each gives the index of the user message to change, and the end indices of the summaries and of a hard trim. */
const POSITIONS = {
  'among the newest': { messageIndex: 196 },
  'in a block': { messageIndex: 70 },
  'at the start of a block': { messageIndex: 128 },
  'at the end of a block': { messageIndex: 126 },
  'at the very start, under a summary': { messageIndex: 0, summaries: [150] },
  'under the only summary': { messageIndex: 70, summaries: [150] },
  'under the older of two summaries': { messageIndex: 20, summaries: [50, 150] },
  'under the newer of two summaries': { messageIndex: 70, summaries: [50, 150] },
  'just after a summary': { messageIndex: 150, summaries: [150] },
  'in a trimmed range': { messageIndex: 70, summaries: [50], trimmed: 150 },
};

/** Registers `body` as a test for each position, on a reloaded chat of seeded messages with lossless summaries. */
export function testAtEachPosition(name, body, options) {
  for (const [positionName, { messageIndex, summaries = [], trimmed }] of Object.entries(POSITIONS)) {
    test(`${name}: ${positionName}`, async () => {
      let shouldFail = false;
      const compactorInputs = [];
      const compactor = (previous, messages) =>
        shouldFail ? '' : compactorInputs.push(messages) && concatenatingCompactor(previous, messages);
      const { session, reload } = await createChat({ ...options, compactor });
      let seededCount = 0;
      for (const end of [...summaries, ...(trimmed ? [trimmed] : [])]) {
        await seedMessages(session, end + 10, seededCount);
        [seededCount, shouldFail] = [end + 10, end === trimmed];
        await session.compact();
      }
      await seedMessages(session, MESSAGE_COUNT, seededCount);
      [shouldFail, compactorInputs.length] = [false, 0];
      await body({ ...(await reload()), messageIndex, summaries, trimmed, compactorInputs });
    });
  }
}
