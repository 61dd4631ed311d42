// WebKitGTK shares its engine with Safari, and is not Safari.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findProgram } from '../../scripts/lib/programs.js';
import { describeContract } from '../browser/storage/contract/suite.js';
import { findFreePort, startService } from '../support/process.js';

async function startDisplay() {
  const program = findProgram({
    envVariable: 'XVFB_PATH',
    names: ['Xvfb'],
    installHint: 'Xvfb (on Debian: apt-get install xvfb)',
  });
  const child = spawn(program, ['-displayfd', '1', '-nolisten', 'tcp', '-terminate'], {
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const [displayNumber] = await once(child.stdout, 'data', { signal: AbortSignal.timeout(60_000) });
  return { name: `:${String(displayNumber).trim()}`, stop: () => child.kill() };
}

async function sendDriverCommand(method, url, body) {
  const response = await fetch(url, { method, body: JSON.stringify(body) });
  const { value } = await response.json();
  if (!response.ok) throw new Error(`WebKitWebDriver: ${value.error}: ${value.message}`);
  return value;
}

describeContract('WebKitGTK', async () => {
  const program = findProgram({
    envVariable: 'WEBKIT_DRIVER_PATH',
    names: ['WebKitWebDriver'],
    installHint: "WebKitGTK's driver (on Debian: apt-get install webkit2gtk-driver)",
  });
  const [display, port] = [await startDisplay(), await findFreePort()];
  const [home, url] = [mkdtempSync(join(tmpdir(), 'chatfold-webkit-')), `http://127.0.0.1:${port}`];
  const driver = await startService(program, ['--host=127.0.0.1', `--port=${port}`], {
    readyUrl: `${url}/status`,
    env: {
      PATH: process.env.PATH,
      HOME: home,
      DISPLAY: display.name,
      DBUS_SESSION_BUS_ADDRESS: 'disabled:',
      NO_AT_BRIDGE: '1',
    },
  });
  async function stop() {
    await driver.stop();
    display.stop();
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  }

  const capabilities = { alwaysMatch: { timeouts: { script: 240_000 } } };
  const { sessionId } = await sendDriverCommand('POST', `${url}/session`, { capabilities }).catch(async (error) => {
    await stop();
    throw error;
  });
  const sessionUrl = `${url}/session/${sessionId}`;
  return {
    page: {
      goto: (url) => sendDriverCommand('POST', `${sessionUrl}/url`, { url }),
      evaluate: (callback, value) =>
        sendDriverCommand('POST', `${sessionUrl}/execute/sync`, {
          script: `return (${callback})(arguments[0])`,
          args: [value],
        }),
    },
    close: () => sendDriverCommand('DELETE', sessionUrl).finally(stop),
  };
});
