import { launchChromium } from '../../support/browser.js';
import { describeContract } from './contract/suite.js';

describeContract('Chromium', async () => {
  const { context, close } = await launchChromium({ persistent: true });
  return { page: await context.newPage(), close };
});
