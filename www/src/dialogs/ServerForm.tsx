import { useEffect, useEffectEvent, type FormEvent } from 'react';
import { formatCount } from '../format.js';
import { selectServerModel, getApiKey, useSavedModels, type ServerKind } from '../model/selected-model.js';
import { closeDialog } from '../state/view.js';
import { AddressField, ErrorText, Field } from '../ui/fields.js';
import { ModelFields, toModelValues, type ModelValues } from './ModelFields.js';
import { useServerCheck } from './useServerCheck.js';

const presets = {
  openai: {
    about: 'Any server that speaks this API: OpenAI, llama.cpp, Ollama, LM Studio or OpenRouter.',
    baseUrl: '',
  },
  anthropic: { about: 'Requests go straight from this browser to Anthropic.', baseUrl: 'https://api.anthropic.com' },
};

/** The fields that the user has edited. The others show the saved values, which another tab may change. */
export type ServerEdits = Partial<ModelValues & { baseUrl: string; apiKey: string; rememberKey: boolean }>;

interface Props {
  kind: ServerKind;
  edits: ServerEdits;
  onEdit: (change: ServerEdits) => void;
  onInput: () => void;
}

export function ServerForm({ kind, edits, onEdit, onInput }: Props) {
  const { recent, rememberedKeys } = useSavedModels();
  const saved = recent[kind];
  const baseUrl = edits.baseUrl ?? saved?.baseUrl ?? presets[kind].baseUrl;
  const values = {
    baseUrl,
    apiKey: getApiKey({ kind, baseUrl }),
    rememberKey: rememberedKeys[kind] !== undefined,
    name: saved?.name ?? '',
    contextWindow: `${saved?.contextWindow ?? ''}`,
    ...edits,
  };
  const apiKey = values.apiKey.trim();
  const isSavedServer = baseUrl === saved?.baseUrl;
  const { check, ...checker } = useServerCheck();
  const isCheckDone = check.state === 'connected' || check.state === 'skipped';
  const models = check.state === 'connected' ? check.models : [];

  async function connect() {
    const result = await checker.run({ kind, baseUrl, apiKey });
    if (!result) return;
    if (result.baseUrl !== baseUrl) onEdit({ baseUrl: result.baseUrl, apiKey });
    const selected = result.models.find(({ id }) => id === values.name);
    // Keep the saved values for this server. Ollama reports the context window only after the model has run.
    if (isSavedServer && (values.contextWindow || !selected)) return;
    const model = selected ?? result.models[0];
    onEdit(model ? toModelValues(model) : { name: '', contextWindow: '' });
  }

  const checkSavedServer = useEffectEvent(() => isSavedServer && (apiKey || !saved.needsKey) && connect());
  useEffect(() => void checkSavedServer(), []);

  function submit(event: FormEvent) {
    event.preventDefault();
    if (!isCheckDone) return void connect();
    const contextWindow = values.contextWindow ? Number(values.contextWindow) : null;
    const model = { kind, baseUrl, name: values.name.trim(), contextWindow, needsKey: apiKey !== '' };
    selectServerModel(model, apiKey, values.rememberKey);
    closeDialog();
  }

  function editConnection(change: ServerEdits) {
    checker.reset();
    onEdit(change);
  }

  return (
    <form className="stack" onInput={onInput} onSubmit={submit}>
      <p className="muted">{presets[kind].about}</p>
      <AddressField
        label="Server address"
        placeholder="http://localhost:11434/v1"
        value={baseUrl}
        onChange={({ target }) => editConnection({ baseUrl: target.value.trim() })}
      />
      <Field
        label="API key"
        type="password"
        autoComplete="off"
        required={kind === 'anthropic'}
        placeholder={kind === 'openai' ? 'If the server needs one' : ''}
        value={values.apiKey}
        onChange={({ target }) => editConnection({ apiKey: target.value })}
      />
      <Field
        label="Remember the key on this device"
        hint="Otherwise it is forgotten when you leave the page. It is never stored with your chats."
        type="checkbox"
        checked={values.rememberKey}
        onChange={({ target }) => onEdit({ rememberKey: target.checked })}
      />
      <p className="muted" role="status">
        {check.state === 'checking' && 'Asking the server for its models…'}
        {check.state === 'connected' && describeConnection(check.addedV1, models.length)}
      </p>
      {check.state === 'failed' && <ErrorText>{check.errorMessage}</ErrorText>}
      {isCheckDone && <ModelFields {...values} models={models} onEdit={onEdit} />}
      <div className="buttons">
        {check.state === 'failed' && (
          <button type="button" className="button" onClick={checker.skip}>
            Go on without the check
          </button>
        )}
        <button className="button primary">{isCheckDone ? 'Use this model' : 'Connect'}</button>
      </div>
    </form>
  );
}

function describeConnection(addedV1: boolean, count: number) {
  const modelCountText =
    count > 0 ? `The server offers ${formatCount(count, 'model')}.` : 'The server lists no model, so type a name.';
  return `${addedV1 ? 'Connected, with /v1 added to the address.' : 'Connected.'} ${modelCountText}`;
}
