import { test } from 'node:test';
import { assertAppWorks, createProject } from '../support/consumer-project.js';
import { assertReadmeExampleRuns, assertReadmeHookRuns, testWithVite } from './tools.js';

const packages = ['vite@8'];

test('a Vite app sends, compacts and reloads, in the page and in a Web Worker', (t) =>
  testWithVite(t, createProject({ app: 'vite', packages }), (url) =>
    assertAppWorks(url, ['default', 'slim', 'worker']),
  ));

// Vite 6 builds for browsers that have no top-level await.
for (const vite of ['vite@6', 'vite@8']) {
  test(`a new app of ${vite} runs the README's direct example`, (t) =>
    assertReadmeExampleRuns(t, createProject({ packages: [vite] })));

  test(`a new app of ${vite} runs the README's useChat example`, (t) =>
    assertReadmeHookRuns(
      t,
      createProject({ packages: [vite, 'react@19', 'react-dom@19', 'ai@7', '@ai-sdk/react@4'] }),
    ));
}
