// A form with unsaved input has `data-unsaved`, also while it is hidden.
import { useState, type FormEvent } from 'react';

export const hasUnsavedForm = () => document.querySelector('[data-unsaved=true]') !== null;

const isChanged = (field: Element) =>
  (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) &&
  field.type !== 'checkbox' &&
  field.value !== field.defaultValue;

/** Returns the props that track unsaved input in a form with uncontrolled fields. */
export function useUnsavedFormProps() {
  const [isUnsaved, setUnsaved] = useState(false);
  return {
    'data-unsaved': isUnsaved,
    onInput: ({ currentTarget }: FormEvent<HTMLFormElement>) => setUnsaved([...currentTarget.elements].some(isChanged)),
  };
}

const warnIfUnsaved = (event: Event) => hasUnsavedForm() && event.preventDefault();

export const warnBeforeLeaving = () => addEventListener('beforeunload', warnIfUnsaved);
export const stopWarningBeforeLeaving = () => removeEventListener('beforeunload', warnIfUnsaved);
