// Devices that are Chromium profiles.
import { fromRoot } from '../../scripts/lib/project.js';
import { callInPage } from '../browser/storage/setup.js';
import { bundleScript, startServer } from '../support/browser.js';

const alias = {
  'node:test': './tests/node/api/in-page/test.js',
  'node:assert/strict': './tests/node/api/in-page/assert.js',
};
const script = await bundleScript({
  file: fromRoot('tests/sync/page.js'),
  alias,
  external: ['chatfold', 'chatfold/*'],
});

/** Each server has its own origin, and therefore its own storage. */
export const startDeviceServer = () => startServer({ routes: { '/script.js': script } });

/** Returns a function that calls the exports of page.js in `page`. */
export async function openDevice(page, clockSkewMs = 0) {
  const device = (name, ...values) => callInPage(page, name, ...values);
  await device('open', clockSkewMs);
  return Object.assign(device, { page });
}
