import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { assertAppWorks, createProject } from '../support/consumer-project.js';
import { startServer } from '../support/server.js';
import { runInstalledCommand } from './tools.js';

test('a webpack 5 bundle sends, compacts and reloads', async (t) => {
  const directory = createProject({ app: 'webpack', packages: ['webpack@5', 'webpack-cli@6'] });
  runInstalledCommand(directory, 'webpack', ['--mode=production', '--fail-on-warnings', '--no-performance']);
  copyFileSync(join(directory, 'index.html'), join(directory, 'dist/index.html'));
  const server = await startServer({ directory: join(directory, 'dist') });
  t.after(server.close);
  await assertAppWorks(server.url);
});
