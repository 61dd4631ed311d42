import type { ListedModel } from 'chatfold/openai';
import { useEffect, useRef, useState } from 'react';
import { checkServer, type ServerConnection } from '../model/server-check.js';
import { describeModelError } from '../model/error-messages.js';

type ServerCheckState =
  | { state: 'unchecked' | 'checking' | 'skipped' }
  | { state: 'failed'; errorMessage: string }
  | { state: 'connected'; models: ListedModel[]; addedV1: boolean };

export function useServerCheck() {
  const [check, setCheck] = useState<ServerCheckState>({ state: 'unchecked' });
  const latestConnection = useRef<ServerConnection>(null);
  useEffect(() => () => void (latestConnection.current = null), []);

  /** Returns null if the check failed or was superseded. */
  async function run(connection: ServerConnection) {
    latestConnection.current = connection;
    setCheck({ state: 'checking' });
    try {
      const result = await checkServer(connection);
      if (latestConnection.current !== connection) return null;
      setCheck({ state: 'connected', models: result.models, addedV1: result.baseUrl !== connection.baseUrl });
      return result;
    } catch (error) {
      if (latestConnection.current === connection)
        setCheck({ state: 'failed', errorMessage: describeModelError(error) });
      return null;
    }
  }

  function cancelCheck(state: 'unchecked' | 'skipped') {
    latestConnection.current = null;
    setCheck({ state });
  }
  return { check, run, reset: () => cancelCheck('unchecked'), skip: () => cancelCheck('skipped') };
}
