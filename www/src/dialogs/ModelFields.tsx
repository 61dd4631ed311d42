import type { ListedModel } from 'chatfold/openai';
import { useState } from 'react';
import { contextWindowRange } from '../model/selected-model.js';
import { Field, NumberField, Select } from '../ui/fields.js';

export interface ModelValues {
  name: string;
  contextWindow: string;
}

export const toModelValues = ({ id, contextWindow }: ListedModel): ModelValues => ({
  name: id,
  contextWindow: `${contextWindow ?? ''}`,
});

interface Props extends ModelValues {
  models: ListedModel[];
  onEdit: (change: Partial<ModelValues>) => void;
}

/** A server's list may be missing or incomplete, so a name can always be typed. */
export function ModelFields({ models, name, contextWindow, onEdit }: Props) {
  const [isCustomModel, setCustomModel] = useState(false);
  const listed = isCustomModel ? undefined : models.find(({ id }) => id === name);

  function selectModelId(modelId: string) {
    const model = models.find(({ id }) => id === modelId);
    setCustomModel(!model);
    onEdit(model ? toModelValues(model) : { name: '', contextWindow: '' });
  }

  return (
    <>
      {models.length > 0 && (
        <Select
          label="Available models"
          value={listed?.id ?? ''}
          onChange={({ target }) => selectModelId(target.value)}
        >
          {models.map(({ id }, index) => (
            <option key={index} value={id}>
              {id}
            </option>
          ))}
          <option value="">Another model…</option>
        </Select>
      )}
      {!listed && (
        <Field
          label="Model name"
          required
          autoCapitalize="off"
          value={name}
          onChange={({ target }) => {
            setCustomModel(models.length > 0);
            onEdit({ name: target.value });
          }}
        />
      )}
      <NumberField
        key={listed?.id}
        label="Context window"
        unit="tokens"
        hint={contextWindow ? undefined : 'Without it, the meter shows no percentage and gives no warning.'}
        {...contextWindowRange}
        placeholder="Unknown"
        value={contextWindow}
        onChange={({ target }) => onEdit({ contextWindow: target.value })}
      />
    </>
  );
}
