import { prepareMessages } from 'chatfold/context';
import { runContextScenario } from './context.js';

console.log(JSON.stringify(await runContextScenario(prepareMessages)));
