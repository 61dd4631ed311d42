import { root } from '../../scripts/lib/project.js';
import { bundleScript } from '../support/browser.js';

/** Returns the routes of a page on which `mountCode` renders the component that `contents` exports. */
export async function createAppRoutes(contents, mountCode) {
  const examplePlugin = {
    name: 'example',
    setup(build) {
      build.onResolve({ filter: /^example$/ }, ({ path }) => ({ path, namespace: 'example' }));
      build.onLoad({ filter: /^example$/ }, () => ({ contents, loader: 'tsx', resolveDir: root }));
    },
  };
  const source = `import Chat from 'example'; const target = document.querySelector('main'); ${mountCode}`;
  return {
    '/': '<!doctype html><main></main><script type="module" src="/app.js"></script>',
    '/app.js': await bundleScript({ source, plugins: [examplePlugin], conditions: ['development'] }),
  };
}

export const MOUNT_REACT_CODE = `
  import { StrictMode } from 'react';
  import { createRoot } from 'react-dom/client';
  createRoot(target).render(<StrictMode><Chat /></StrictMode>);`;
