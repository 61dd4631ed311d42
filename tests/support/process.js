import { startHttpServer } from './server.js';

export { startService } from '../../scripts/lib/service.js';

export async function findFreePort() {
  const server = await startHttpServer();
  await server.close();
  return new URL(server.url).port;
}
