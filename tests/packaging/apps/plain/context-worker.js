import { runContextScenario } from './context.js';
import { prepareMessages } from './node_modules/chatfold/dist/context.js';

runContextScenario(prepareMessages).then((report) => postMessage(report), reportError);
