// `npm test`: the Rust tests run beside the build, which mostly uses one core. The JavaScript tests follow.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { runNpm, runProgram } from './lib/programs.js';
import { root } from './lib/project.js';

const rustTests = once(spawn('cargo', ['test', '--quiet'], { cwd: root, stdio: 'inherit' }), 'exit');
runNpm(['run', 'build']);
runNpm(['run', 'build:www']);
const [rustStatus] = await rustTests;
if (rustStatus !== 0) process.exit(rustStatus ?? 1);
runProgram(process.execPath, ['scripts/test.js', '--quick', 'node', 'browser', 'packaging']);
