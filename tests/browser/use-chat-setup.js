import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createHtmlPage } from '../support/browser.js';

export const appPage = createHtmlPage('<main></main><script type="module" src="/app.js"></script>');

/** Adapts a route that takes a `Request` to Node's HTTP server. */
export const createHandler = (POST) => async (request, response) => {
  const routeResponse = await POST(new Request('http://127.0.0.1/', { method: 'POST', body: await buffer(request) }));
  response.writeHead(routeResponse.status, Object.fromEntries(routeResponse.headers));
  Readable.fromWeb(routeResponse.body).pipe(response);
};
