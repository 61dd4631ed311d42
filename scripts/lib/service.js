import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

const isResponding = (url, headers) =>
  fetch(url, { headers }).then(
    (response) => response.arrayBuffer().then(() => response.ok),
    () => false,
  );

/** Starts a server program and waits until `readyUrl` responds with success. On failure, the error contains its log. */
export async function startService(program, args, { readyUrl, readyHeaders, timeoutMs = 180_000, ...options }) {
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  await once(child, 'spawn');
  let log = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (log = (log + text).slice(-8000)));

  const exited = once(child, 'exit');
  const kill = () => child.kill();
  process.once('exit', kill);
  async function stop(signal) {
    process.off('exit', kill);
    child.kill(signal);
    await exited;
  }

  const deadline = Date.now() + timeoutMs;
  while (!(await isResponding(readyUrl, readyHeaders))) {
    if (child.exitCode !== null || child.signalCode !== null || Date.now() > deadline) {
      await stop();
      throw new Error(`${program} exited, or did not respond at ${readyUrl} within ${timeoutMs} ms:\n${log}`);
    }
    await sleep(100);
  }
  return { stop };
}
