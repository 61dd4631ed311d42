// Serves a module to pages, and calls its exports there.
import { fileURLToPath } from 'node:url';
import { bundleScript, startServer } from '../../support/browser.js';

export async function serveScript(url) {
  const script = await bundleScript({ file: fileURLToPath(url), external: ['chatfold'] });
  return startServer({ routes: { '/script.js': script } });
}

/** Calls the export `name` in the page. Values are passed as JSON text, which every browser driver leaves unchanged. */
export async function callInPage(page, name, ...values) {
  const callExport = async (text) => {
    const [name, values] = JSON.parse(text);
    try {
      return JSON.stringify({ value: await (await import('/script.js'))[name](...values) });
    } catch (error) {
      return JSON.stringify({ error: `${error.code ?? error.name}: ${error.message}\n${error.stack}` });
    }
  };
  const { value, error } = JSON.parse(await page.evaluate(callExport, JSON.stringify([name, values])));
  if (error) throw new Error(error);
  return value;
}
