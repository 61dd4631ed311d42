// Finds a Chromium for the tests, or installs one.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { posix, win32 } from 'node:path';
import { chromium } from 'playwright-core';
import { findAllOnPath, findOnPath, readPathFromEnv, runProgram } from './programs.js';
import { fromRoot } from './project.js';

const PROGRAM_NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable', 'chrome'];
const playwrightCommand = [process.execPath, fromRoot('node_modules/playwright-core/cli.js')];

/** Returns the paths at which the installers of Chrome and Chromium put the executable. */
export function getDefaultInstallPaths(platform, env, home) {
  if (platform === 'win32') {
    const directories = [env.LOCALAPPDATA, env.PROGRAMFILES, env['PROGRAMFILES(X86)']].filter(Boolean);
    const programs = ['Google/Chrome/Application/chrome.exe', 'Chromium/Application/chrome.exe'];
    return directories.flatMap((directory) => programs.map((program) => win32.join(directory, program)));
  }
  if (platform === 'darwin') {
    const programs = ['Google Chrome', 'Chromium'].map((name) => `Applications/${name}.app/Contents/MacOS/${name}`);
    return ['/', home].flatMap((directory) => programs.map((program) => posix.join(directory, program)));
  }
  return ['/usr/bin/chromium', '/usr/bin/chromium-browser', '/opt/google/chrome/chrome', '/snap/bin/chromium'];
}

const getMachineInfo = () => ({
  defaultPaths: [...getDefaultInstallPaths(process.platform, process.env, homedir()), chromium.executablePath()],
  isRoot: process.getuid?.() === 0,
  osRelease: existsSync('/etc/os-release') ? readFileSync('/etc/os-release', 'utf8') : '',
});

/**
 * Ubuntu has a stub that only prompts for a snap, and a download may lack libraries. On Windows, `--version` opens a
 * window.
 */
const canLaunch = (path) =>
  process.platform === 'win32' || spawnSync(path, ['--version'], { stdio: 'ignore' }).status === 0;

const searchForChromium = ({ defaultPaths }) =>
  readPathFromEnv('CHROMIUM_PATH') ??
  [...findAllOnPath(PROGRAM_NAMES), ...defaultPaths.filter(existsSync)].find(canLaunch);

function getInstallCommands({ isRoot, osRelease }) {
  // Ubuntu's package of that name is the stub.
  if (isRoot && /^ID="?debian"?$/m.test(osRelease)) {
    return [
      ['apt-get', 'update', '-qq'],
      ['apt-get', 'install', '-y', '-qq', '--no-install-recommends', 'chromium'],
    ];
  }
  const dependencyFlags = isRoot && findOnPath('apt-get') ? ['--with-deps'] : [];
  return [[...playwrightCommand, 'install', '--no-shell', '--no-remove', ...dependencyFlags, 'chromium']];
}

function runCommand([program, ...args]) {
  console.error(`No Chromium was found. Running: ${program} ${args.join(' ')}`);
  runProgram(program, args, { env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' } });
}

export function findChromium(machine = getMachineInfo()) {
  const path = searchForChromium(machine);
  if (!path) throw new Error('No Chromium was found. Run `npm test`, which installs one, or set CHROMIUM_PATH.');
  return path;
}

export function findOrInstallChromium(machine = getMachineInfo(), execute = runCommand) {
  const existingPath = searchForChromium(machine);
  if (existingPath) return existingPath;

  const advice = 'Install Chrome or Chromium, or set CHROMIUM_PATH to its path.';
  try {
    for (const command of getInstallCommands(machine)) execute(command);
  } catch (cause) {
    throw new Error(`Chromium could not be installed. ${advice}`, { cause });
  }
  const installedPath = searchForChromium(machine);
  if (installedPath) return installedPath;
  throw new Error(
    `The new Chromium does not start. If it lacks libraries, run \`npx playwright-core install-deps chromium\`. ${advice}`,
  );
}
