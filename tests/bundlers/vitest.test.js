import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createProject, getExpectedReport } from '../support/consumer-project.js';
import { runInstalledCommand } from './tools.js';

const directory = createProject({ app: 'vitest', packages: ['vitest@4', 'jsdom@26'] });

for (const environment of ['node', 'jsdom']) {
  test(`Vitest sends and compacts with the memory store, in its ${environment} environment`, () => {
    const output = runInstalledCommand(directory, 'vitest', ['run', '--environment', environment], {
      EXPECTED_REPORT: JSON.stringify(getExpectedReport(false)),
      NO_COLOR: '1',
    });
    assert.match(output, /Tests +1 passed/);
  });
}
