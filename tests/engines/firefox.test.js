import puppeteer from 'puppeteer-core';
import { findProgram } from '../../scripts/lib/programs.js';
import { describeContract } from '../browser/storage/contract/suite.js';

/** Puppeteer turns updates and telemetry off. With these, no name resolves and no other service starts. */
const OFFLINE_PREFERENCES = {
  'network.dns.disabled': true,
  'network.trr.mode': 5,
  'network.proxy.type': 0,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'app.normandy.enabled': false,
  'browser.region.network.url': '',
  'dom.push.connection.enabled': false,
  'media.gmp-manager.updateEnabled': false,
  'services.settings.server': 'data:,#remote-settings-dummy/v1',
};

describeContract('Firefox', async () => {
  const executablePath = findProgram({
    envVariable: 'FIREFOX_PATH',
    names: ['firefox-esr', 'firefox'],
    defaultPaths: ['/Applications/Firefox.app/Contents/MacOS/firefox'],
    installHint: 'Firefox (on Debian: apt-get install firefox-esr)',
  });
  const browser = await puppeteer.launch({
    browser: 'firefox',
    executablePath,
    extraPrefsFirefox: OFFLINE_PREFERENCES,
    timeout: 120_000,
  });
  return { page: await browser.newPage(), close: () => browser.close() };
});
