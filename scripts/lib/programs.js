import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { root } from './project.js';

/** Returns the full path of each program on PATH that has one of `names`, in the order of `names`. */
export function findAllOnPath(names) {
  const directories = (process.env.PATH ?? '').split(delimiter);
  const suffix = process.platform === 'win32' ? '.exe' : '';
  return names.flatMap((name) => directories.map((directory) => join(directory, name + suffix))).filter(existsSync);
}

export const findOnPath = (...names) => findAllOnPath(names)[0];

/** Returns the path in `envVariable`, or undefined if it is unset. Throws if the path does not exist. */
export function readPathFromEnv(envVariable) {
  const path = process.env[envVariable] || undefined;
  if (path && !existsSync(path)) throw new Error(`${envVariable} is set to ${path}, which does not exist.`);
  return path;
}

/**
 * Returns a program's path from `envVariable`, PATH or `defaultPaths`. Otherwise throws an error with `installHint`.
 */
export function findProgram({ envVariable, names, defaultPaths = [], installHint }) {
  const path = readPathFromEnv(envVariable) ?? findOnPath(...names) ?? defaultPaths.find(existsSync);
  if (!path)
    throw new Error(`${names[0]} was not found on PATH. Install ${installHint}, or set ${envVariable} to its path.`);
  return path;
}

/** Runs a program synchronously, in the project root by default, and throws if it fails. */
export function runProgram(program, args, options) {
  const result = spawnSync(program, args, { cwd: root, stdio: 'inherit', encoding: 'utf8', ...options });
  if (result.error) throw new Error(`Could not run ${program}: ${result.error.message}`);
  if (result.status !== 0) throw new Error(`Failed (${result.signal ?? result.status}): ${program} ${args.join(' ')}`);
  return result.stdout;
}

/** Like `runProgram`, but returns the program's trimmed standard output. */
export const captureOutput = (program, args, options) =>
  runProgram(program, args, { stdio: ['ignore', 'pipe', 'inherit'], maxBuffer: Infinity, ...options }).trim();

/** Runs npm. Prefers the copy that started this script, because `npm` is not an executable on Windows. */
export function runNpm(args, options) {
  const cli = process.env.npm_execpath;
  return cli ? runProgram(process.execPath, [cli, ...args], options) : runProgram('npm', args, options);
}
