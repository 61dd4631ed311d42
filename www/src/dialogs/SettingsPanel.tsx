import { Activity, useState } from 'react';
import { setFeatures, setTheme, usePreferences, type FeatureFlags } from '../state/preferences.js';
import { useWorkspace } from '../state/workspace.js';
import { Field, SegmentedControl } from '../ui/fields.js';
import { ChatSettings } from './ChatSettings.js';

const featureFields: { feature: keyof FeatureFlags; label: string; hint: string }[] = [
  {
    feature: 'tools',
    label: 'Give the model tools',
    hint: 'It can keep notes, ask you questions and search your chats. Small models do better without.',
  },
  {
    feature: 'modelSummaries',
    label: 'Let the model write summaries',
    hint: 'Otherwise key sentences are picked out, which is instant and needs no model.',
  },
  {
    feature: 'autoRecall',
    label: 'Recall folded messages',
    hint: 'Excerpts that match your new message are sent along with it.',
  },
  {
    feature: 'longTermMemory',
    label: 'Share summaries between chats',
    hint: 'The model gets the summaries of your most recent other chats.',
  },
];

export function SettingsPanel() {
  const { session } = useWorkspace();
  const [scope, setScope] = useState<'chat' | 'app'>('chat');
  return (
    <>
      <SegmentedControl
        label="Settings for"
        options={[
          ['chat', 'This chat'],
          ['app', 'The app'],
        ]}
        value={scope}
        onChange={setScope}
      />
      {/* Hidden rather than unmounted, so that switching to the app's settings does not discard typed input. */}
      <Activity mode={scope === 'chat' ? 'visible' : 'hidden'}>
        <ChatSettings key={session.id} />
      </Activity>
      {scope === 'app' && <AppSettings />}
    </>
  );
}

function AppSettings() {
  const { theme, features } = usePreferences();
  return (
    <>
      <section>
        <h3>Features</h3>
        {featureFields.map(({ feature, ...fieldText }) => (
          <Field
            key={feature}
            {...fieldText}
            type="checkbox"
            checked={features[feature]}
            onChange={(event) => setFeatures({ [feature]: event.target.checked })}
          />
        ))}
      </section>
      <section>
        <h3>Theme</h3>
        <SegmentedControl
          label="Theme"
          options={[
            ['system', 'System'],
            ['light', 'Light'],
            ['dark', 'Dark'],
          ]}
          value={theme}
          onChange={setTheme}
        />
      </section>
    </>
  );
}
