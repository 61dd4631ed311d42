import { useSession } from 'chatfold/react';
import { useState, type ChangeEvent, type FormEvent } from 'react';
import { shallow } from 'zustand/shallow';
import { formatNumber } from '../format.js';
import { useModel, contextWindowRange } from '../model/selected-model.js';
import { changeNewChatSettings, resetNewChatSettings, usePreferences } from '../state/preferences.js';
import { closeDialog } from '../state/view.js';
import { useWorkspace } from '../state/workspace.js';
import { ErrorText, Field, NumberField, readForm, TextArea } from '../ui/fields.js';
import { useAsyncAction } from '../ui/hooks.js';
import { toSettingsChange, toFields, withBothThresholds, type SettingsFields } from './settingsForm.js';

const percentFieldProps = { unit: '%', min: 1, max: 100 };
const maxMessageCount = 100_000;

/** Writes only the fields that were changed. The others show what is stored, which another tab may change meanwhile. */
export function ChatSettings() {
  const { session } = useWorkspace();
  const { settings } = useSession(session);
  const modelWindow = useModel(({ model }) => model?.contextWindow);
  const [edits, setEdits] = useState<Partial<SettingsFields>>({});
  const [editedPrivate, setPrivate] = useState<boolean>();
  const { run, error } = useAsyncAction();
  const stored = toFields(settings);
  const fields = { ...stored, ...edits };
  const isEdited = Object.keys(edits).length > 0;
  const isPrivate = editedPrivate ?? settings.private;
  const isUnsaved = !shallow(fields, stored) || isPrivate !== settings.private;

  const bindField = (name: keyof SettingsFields) => ({
    name,
    value: fields[name],
    onChange: ({ target }: ChangeEvent<{ value: string }>) => setEdits({ ...edits, [name]: target.value }),
  });

  function save(event: FormEvent<HTMLFormElement>) {
    const form = readForm(event);
    if (Number(fields.warningThreshold) > Number(fields.criticalThreshold)) {
      return form.showFieldError(
        'warningThreshold',
        `Warning at must not be above Critical at, ${fields.criticalThreshold}%.`,
      );
    }
    const tokens = Number(fields.contextWindow) || modelWindow;
    if (tokens && Number(fields.maxOutputTokens) >= tokens) {
      return form.showFieldError(
        'maxOutputTokens',
        `Longest reply must be below the window’s ${formatNumber(tokens)} tokens.`,
      );
    }
    run(async () => {
      await session.updateSettings({
        ...toSettingsChange(edits),
        ...(editedPrivate !== undefined && { private: editedPrivate }),
      });
      if (form.isChecked('forNewChats'))
        changeNewChatSettings(toSettingsChange(isEdited ? withBothThresholds(edits, fields) : fields));
      closeDialog();
    });
  }

  return (
    <form className="stack" data-unsaved={isUnsaved} onSubmit={save}>
      <TextArea label="Instructions for the model" rows={2} {...bindField('system')} />
      <h3>Window</h3>
      <div className="field-grid">
        <NumberField
          label="Size"
          unit="tokens"
          {...contextWindowRange}
          placeholder="The model’s"
          {...bindField('contextWindow')}
        />
        <NumberField
          label="Longest reply"
          unit="tokens"
          min={1}
          max={contextWindowRange.max}
          placeholder="No limit"
          {...bindField('maxOutputTokens')}
        />
        <NumberField label="Warning at" {...percentFieldProps} required {...bindField('warningThreshold')} />
        <NumberField label="Critical at" {...percentFieldProps} required {...bindField('criticalThreshold')} />
      </div>
      <h3>Compaction</h3>
      <div className="field-grid">
        <NumberField
          label="Automatic at"
          {...percentFieldProps}
          placeholder="Never"
          {...bindField('autoCompactThreshold')}
        />
        <NumberField
          label="Or past"
          unit="messages"
          min={1}
          max={maxMessageCount}
          placeholder="No limit"
          {...bindField('maxMessages')}
        />
        <NumberField
          label="Recent messages kept"
          min={0}
          max={maxMessageCount}
          required
          {...bindField('keepRecentMessages')}
        />
        <NumberField
          label="Summary"
          unit="words"
          min={1}
          max={10_000}
          placeholder="By the window"
          {...bindField('summaryWords')}
        />
      </div>
      <Field
        label="Private"
        hint="Nothing from this chat reaches the model in another. It is never copied to new chats."
        type="checkbox"
        checked={isPrivate}
        onChange={({ target }) => setPrivate(target.checked)}
      />
      <NewChatNote />
      <ErrorText>{error}</ErrorText>
      <div className="buttons panel-footer">
        <Field
          label={isEdited ? 'Use changes for new chats' : 'Use for new chats too'}
          name="forNewChats"
          type="checkbox"
        />
        <button className="button primary">Save</button>
      </div>
    </form>
  );
}

function NewChatNote() {
  const hasCustomSettings = usePreferences(({ newChatSettings }) => Object.keys(newChatSettings).length > 0);
  if (!hasCustomSettings) return null;
  return (
    <div className="banner">
      <p className="grow">New chats start with settings that you chose.</p>
      <button type="button" className="button" onClick={resetNewChatSettings}>
        Reset
      </button>
    </div>
  );
}
