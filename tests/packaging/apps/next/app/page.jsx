import { openSessions } from 'chatfold';
import { runChatScenario } from '../chat.js';
import Chat from './chat.jsx';

export const dynamic = 'force-dynamic';

export default async function Page() {
  return (
    <>
      <output id="server">{JSON.stringify(await runChatScenario(openSessions, { storage: 'memory' }))}</output>
      <Chat />
    </>
  );
}
