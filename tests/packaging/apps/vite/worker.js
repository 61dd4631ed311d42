import { openSessions } from 'chatfold';
import { runChatScenario } from './chat.js';

runChatScenario(openSessions, { name: 'worker' }).then((report) => postMessage(report), reportError);
