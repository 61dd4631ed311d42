import { request as forward } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { startHttpServer } from '../support/server.js';

/**
 * Starts a loopback proxy to `target`, which records each request and injects faults.
 * `intercept({ method, url, body })` may be async. It returns nothing to forward the request, 'reset' to close the
 * socket, or a response as `{ status, headers, json }`.
 */
export async function startProxy(target) {
  const requests = [];
  const openResponses = new Set();
  let fault = null;
  const server = await startHttpServer(async (request, response) => {
    openResponses.add(response.on('close', () => openResponses.delete(response)));
    const { method, url, headers } = request;
    const body = await buffer(request).catch(() => null);
    requests.push([method, decodeURIComponent(url), JSON.stringify(headers), body].join('\n'));
    if (fault === 'disconnect' || body === null) return response.destroy();
    const injected = await proxy.intercept?.({ method, url, body });
    if (injected === 'reset') return response.destroy();
    if (injected) return response.writeHead(injected.status, injected.headers).end(JSON.stringify(injected.json));
    const upstreamRequest = forward(target + url, { method, headers, agent: false }, (upstreamResponse) => {
      if (fault === 'drop write responses' && url.includes('_bulk_docs') && method === 'POST')
        return response.destroy();
      response.writeHead(upstreamResponse.statusCode, upstreamResponse.headers);
      upstreamResponse.on('error', () => response.destroy()).pipe(response);
    });
    response.on('close', () => upstreamRequest.destroy());
    upstreamRequest.on('error', () => response.destroy()).end(body);
  });
  const proxy = {
    ...server,
    requests,
    intercept: undefined,
    /** Takes 'disconnect', 'drop write responses', or null for no fault. */
    setFault(nextFault) {
      fault = nextFault;
      if (fault === 'disconnect') openResponses.forEach((response) => response.destroy());
    },
  };
  return proxy;
}
