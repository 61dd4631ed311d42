import { openSessions } from 'chatfold';
import 'chatfold/elements';
import { openSessions as openSlim } from 'chatfold/slim';
import { chat, show } from '../chat.js';

show('default', chat(openSessions));
show('slim', chat(openSlim, { name: 'slim', wasm: new URL('chatfold/chatfold.wasm', import.meta.url) }));
