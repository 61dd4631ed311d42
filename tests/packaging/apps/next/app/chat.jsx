'use client';
import { openSessions } from 'chatfold';
import { anthropicClient } from 'chatfold/anthropic';
import { prepareMessages } from 'chatfold/context';
import 'chatfold/elements';
import { importChats } from 'chatfold/import';
import { openAiClient } from 'chatfold/openai';
import { useSession } from 'chatfold/react';
import { useEffect, useState } from 'react';
import { runChatScenario, showReport } from '../chat.js';
import { runExtraEntries } from '../extras.js';

export default function Chat() {
  const [session, setSession] = useState(null);
  const snapshot = useSession(session);
  useEffect(() => {
    showReport(
      'extras',
      runExtraEntries({ openSessions, openAiClient, anthropicClient, importChats, prepareMessages }),
    );
    showReport('default', runChatScenario(openSessions))
      .then(() => openSessions())
      .then((sessions) => sessions.latest())
      .then(setSession);
  }, []);
  return (
    <>
      <chatfold-meter session={session} />
      <p>{snapshot ? `Summary: ${snapshot.summary}` : 'No chat is open'}</p>
    </>
  );
}
