// Each test simulates a machine in a temporary directory. Its browsers and installers are shell script stubs.
import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, test } from 'node:test';
import { findChromium, findOrInstallChromium, getDefaultInstallPaths } from '../../scripts/lib/chromium.js';

const DEBIAN = 'NAME="Debian GNU/Linux"\nID=debian\n';
const UBUNTU = 'NAME="Ubuntu"\nID=ubuntu\nID_LIKE=debian\n';

test("the default install paths include the user's own directories", () => {
  const windows = getDefaultInstallPaths('win32', { LOCALAPPDATA: 'D:\\me', PROGRAMFILES: 'D:\\Programs' }, 'D:\\');
  assert.ok(windows.includes('D:\\me\\Google\\Chrome\\Application\\chrome.exe'));
  assert.ok(windows.includes('D:\\Programs\\Chromium\\Application\\chrome.exe'));
  const mac = getDefaultInstallPaths('darwin', {}, '/Users/me');
  assert.ok(mac.includes('/Applications/Google Chrome.app/Contents/MacOS/Google Chrome'));
  assert.ok(mac.includes('/Users/me/Applications/Chromium.app/Contents/MacOS/Chromium'));
});

describe('finding or installing Chromium', { skip: process.platform === 'win32' && 'It needs a shell.' }, () => {
  const { PATH } = process.env;
  let directory;

  beforeEach(() => {
    directory = mkdtempSync(join(tmpdir(), 'chatfold-machine-'));
    process.env.PATH = join(directory, 'bin');
    delete process.env.CHROMIUM_PATH;
  });
  afterEach(() => {
    process.env.PATH = PATH;
    rmSync(directory, { recursive: true });
  });

  function writeStub(name, status = 0) {
    const path = join(directory, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `#!/bin/sh\nexit ${status}\n`, { mode: 0o755 });
    return path;
  }
  const createMachine = (overrides) => ({
    defaultPaths: [join(directory, 'opt/chrome')],
    isRoot: false,
    osRelease: '',
    ...overrides,
  });
  const failOnInstall = (command) => assert.fail(`It ran ${command.join(' ')}`);

  test('the lookup order is CHROMIUM_PATH, PATH, then the default paths, and nothing is installed', () => {
    for (const name of ['opt/chrome', 'bin/google-chrome', 'bin/chromium']) {
      const path = writeStub(name);
      assert.equal(findOrInstallChromium(createMachine(), failOnInstall), path);
    }
    process.env.CHROMIUM_PATH = writeStub('own/browser');
    assert.equal(findOrInstallChromium(createMachine(), failOnInstall), process.env.CHROMIUM_PATH);
  });

  test('a program that fails to launch is skipped', () => {
    writeStub('bin/chromium-browser', 1);
    assert.throws(() => findChromium(createMachine()), /No Chromium was found/);
    const working = writeStub('opt/chrome');
    assert.equal(findChromium(createMachine()), working);
  });

  test('an invalid CHROMIUM_PATH is an error, even if another browser exists', () => {
    writeStub('bin/chromium');
    process.env.CHROMIUM_PATH = join(directory, 'gone');
    assert.throws(() => findOrInstallChromium(createMachine(), failOnInstall), /CHROMIUM_PATH is set to .*gone/);
  });

  for (const [userDescription, overrides, expected] of [
    ['root on Debian', { isRoot: true, osRelease: DEBIAN }, /^apt-get update.*\napt-get install .* chromium$/],
    ['a user on Debian', { osRelease: DEBIAN }, /^.*cli\.js install --no-shell --no-remove chromium$/],
    ['root on Ubuntu', { isRoot: true, osRelease: UBUNTU }, /^.*cli\.js install .*--with-deps chromium$/],
  ]) {
    test(`${userDescription} runs the matching installer, then finds the installed browser`, () => {
      writeStub('bin/apt-get');
      const commands = [];
      const found = findOrInstallChromium(createMachine(overrides), (command) => {
        commands.push(command.join(' '));
        writeStub('opt/chrome');
      });
      assert.match(commands.join('\n'), expected);
      assert.equal(found, join(directory, 'opt/chrome'));
    });
  }

  test('the errors for a failed install and for missing libraries name the fix', () => {
    writeStub('bin/apt-get', 100);
    const debian = createMachine({ isRoot: true, osRelease: DEBIAN });
    assert.throws(() => findOrInstallChromium(debian), /could not be installed.*CHROMIUM_PATH/);
    assert.throws(() => findOrInstallChromium(createMachine(), () => writeStub('opt/chrome', 127)), /install-deps/);
  });
});
