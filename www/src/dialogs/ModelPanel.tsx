import { useState } from 'react';
import { useModel, type ServerKind } from '../model/selected-model.js';
import { SegmentedControl } from '../ui/fields.js';
import { BrowserModels } from './BrowserModels.js';
import { ServerForm, type ServerEdits } from './ServerForm.js';

export function ModelPanel() {
  const [kind, setKind] = useState(useModel.getState().model?.kind ?? 'browser');
  // Kept here, so that switching to another kind does not discard typed input.
  const [edits, setEdits] = useState<Record<ServerKind, ServerEdits>>({ openai: {}, anthropic: {} });
  // Checking the saved server also fills in fields, which does not count as unsaved input.
  const [hasTyped, setHasTyped] = useState(false);
  return (
    <div className="model-panel" data-unsaved={hasTyped}>
      <SegmentedControl
        label="Where the model runs"
        options={[
          ['browser', 'This browser'],
          ['openai', 'OpenAI API'],
          ['anthropic', 'Anthropic'],
        ]}
        value={kind}
        onChange={setKind}
      />
      {kind === 'browser' ? (
        <BrowserModels />
      ) : (
        <ServerForm
          key={kind}
          kind={kind}
          edits={edits[kind]}
          onInput={() => setHasTyped(true)}
          onEdit={(change) => setEdits((all) => ({ ...all, [kind]: { ...all[kind], ...change } }))}
        />
      )}
    </div>
  );
}
