import assert from 'node:assert/strict';
import { test } from 'node:test';
import { findLostStrings, importAndCollectText } from '../eval/import/conservation.js';
import { createJsonFile, samples } from './import/fixtures.js';

for (const [name, sample] of Object.entries(samples)) {
  test(`${name}: every visible string is stored, or named in the report`, async () => {
    const { visible, lost } = findLostStrings(sample, (await importAndCollectText(createJsonFile(sample))).kept);
    assert.deepEqual(lost, []);
    assert.ok(visible.length >= 5);
  });
}

test('the check notices a string that no importer reads', async () => {
  const sample = [{ ...samples.claude[0], sticky_note: 'Call the landlord.' }];
  const { lost } = findLostStrings(sample, (await importAndCollectText(createJsonFile(sample))).kept);
  assert.deepEqual(lost, [{ path: '.0.sticky_note', text: 'Call the landlord.' }]);
});
