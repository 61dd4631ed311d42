import { openSessions } from 'chatfold';
import { expect, test } from 'vitest';
import { runChatScenario } from './chat.js';

test('sends and compacts', async () => {
  expect(await runChatScenario(openSessions, { storage: 'memory' })).toEqual(JSON.parse(process.env.EXPECTED_REPORT));
});
