import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { root } from '../../scripts/lib/project.js';
import { assertContextRunsInNode, createProject } from '../support/consumer-project.js';
import { assertReadmeExampleRuns } from './tools.js';

// npm clones the last commit and builds it from scratch, including the Rust.
test("an install from a git URL runs chatfold/context and the README's direct example", async (t) => {
  const directory = createProject({ chatfold: `git+${pathToFileURL(root)}`, packages: ['vite@8'] });
  assertContextRunsInNode(directory);
  await assertReadmeExampleRuns(t, directory);
});
