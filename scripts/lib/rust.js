import { existsSync } from 'node:fs';
import { captureOutput, findOnPath, runProgram } from './programs.js';

export const wasmTarget = 'wasm32-unknown-unknown';

export function ensureWasmTarget() {
  if (!findOnPath('cargo')) throw new Error('The build needs Rust, and cargo is not on PATH. See https://rustup.rs.');
  if (existsSync(captureOutput('rustc', ['--print', 'target-libdir', '--target', wasmTarget]))) return;
  if (!findOnPath('rustup')) throw new Error(`Rust lacks the ${wasmTarget} target. Install it, or install rustup.`);
  runProgram('rustup', ['target', 'add', wasmTarget]);
}

export const readCargoMetadata = () =>
  JSON.parse(captureOutput('cargo', ['metadata', '--format-version=1', '--filter-platform', wasmTarget]));
