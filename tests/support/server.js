import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { extname, join } from 'node:path';
import { build } from 'esbuild';
import { entries, fromRoot, root } from '../../scripts/lib/project.js';

const mediaTypes = {
  '.css': 'text/css',
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript',
  '.json': 'application/json',
  '.mjs': 'text/javascript',
  '.png': 'image/png',
  '.svg': 'image/svg+xml',
  '.wasm': 'application/wasm',
  '.webmanifest': 'application/manifest+json',
};

const imports = Object.fromEntries(entries.map(({ specifier, output }) => [specifier, `/${output}`]));

/** Returns a page in which `import('chatfold')` and its subpaths load the built package. */
export const createHtmlPage = (body = '') => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>chatfold test</title>
<link rel="icon" href="data:,">
<script type="importmap">${JSON.stringify({ imports })}</script>
<body>${body}</body>
</html>`;

/** Serves a request handler on a free loopback port. */
export async function startHttpServer(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
  };
}

/**
 * Serves a blank page at / and the built package under /dist/, or the files in `directory` if that is set.
 * `routes` maps a path to its body or to a request handler. `headers` go on every response.
 */
export function startServer({ routes = {}, headers = {}, directory } = {}) {
  const pages = directory ? routes : { '/': createHtmlPage(), ...routes };
  const readStatic = (path) => (directory ? readFile(join(directory, path)) : readFile(resolveDistPath(path)));

  return startHttpServer(async (request, response) => {
    const { pathname } = new URL(request.url, 'http://127.0.0.1');
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    const route = pages[pathname];
    if (typeof route === 'function') return route(request, response);

    const path = pathname.endsWith('/') ? `${pathname}index.html` : pathname;
    const body = route ?? (await readStatic(path).catch(() => null));
    if (body === null) return response.writeHead(404).end();
    response.writeHead(200, { 'content-type': mediaTypes[extname(path) || '.html'] ?? 'application/octet-stream' });
    response.end(body);
  });
}

const resolveDistPath = (path) => fromRoot('dist', path.replace(/^\/dist\//, ''));

/** Bundles a page's script, given as `{ file }` or `{ source }`, with its imports. JSX and TypeScript work. */
export async function bundleScript({ file, source, ...options }) {
  const { outputFiles } = await build({
    ...(file ? { entryPoints: [file] } : { stdin: { contents: source, resolveDir: root, loader: 'tsx' } }),
    absWorkingDir: root,
    bundle: true,
    format: 'esm',
    jsx: 'automatic',
    write: false,
    ...options,
  });
  return outputFiles[0].text;
}
