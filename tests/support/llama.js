import { existsSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { findProgram, findOnPath, runProgram } from '../../scripts/lib/programs.js';
import { fromRoot } from '../../scripts/lib/project.js';
import { findFreePort, startService } from './process.js';

const models = ['SmolLM2-135M-Instruct', 'SmolLM2-1.7B-Instruct'];
const toStderr = { stdio: ['ignore', process.stderr, process.stderr] };

/** Returns the path of the model's GGUF file. The first call downloads and converts the model. */
export async function ensureModel(model = models[0]) {
  if (!models.includes(model)) throw new Error(`model must be one of ${models.join(', ')}, got "${model}".`);
  const path = fromRoot('.cache/models', `${model}.gguf`);
  if (existsSync(path)) return path;

  const systemPython = findProgram({ envVariable: 'PYTHON_PATH', names: ['python3'], installHint: 'Python 3' });
  const environment = fromRoot('.cache/python');
  const python = `${environment}/bin/python`;
  mkdirSync(dirname(path), { recursive: true });
  runProgram(systemPython, ['-m', 'venv', environment], toStderr);
  runProgram(python, ['-m', 'pip', 'install', '--quiet', 'gguf', 'huggingface_hub'], toStderr);
  runProgram(python, ['scripts/smollm2-to-gguf.py', `HuggingFaceTB/${model}`, path], toStderr);
  return path;
}

function ensureLlamaServer() {
  const prefix = fromRoot('.cache/llama');
  const cached = `${prefix}/bin/llama-server`;
  if (
    !process.env.LLAMA_SERVER_PATH &&
    !findOnPath('llama-server') &&
    !existsSync(cached) &&
    findOnPath('micromamba')
  ) {
    const build = process.platform === 'linux' ? 'llama.cpp=*=cpu*' : 'llama.cpp';
    runProgram('micromamba', ['create', '--yes', '--prefix', prefix, '--channel', 'conda-forge', build], toStderr);
  }
  return findProgram({
    envVariable: 'LLAMA_SERVER_PATH',
    names: ['llama-server'],
    defaultPaths: [cached],
    installHint: 'llama.cpp, or micromamba to have it installed for you',
  });
}

/** Serves a model on a free loopback port. `baseUrl` ends in /v1. `args` are further flags of llama-server. */
export async function startLlamaServer({ model, contextWindow = 2048, args = [] } = {}) {
  const program = ensureLlamaServer();
  const modelPath = await ensureModel(model);
  const port = await findFreePort();
  const origin = `http://127.0.0.1:${port}`;
  const { stop } = await startService(
    program,
    ['-m', modelPath, '--host', '127.0.0.1', '--port', port, '-c', `${contextWindow}`, '-np', '1', '--jinja', ...args],
    { readyUrl: `${origin}/health` },
  );
  return { baseUrl: `${origin}/v1`, modelPath, stop };
}
