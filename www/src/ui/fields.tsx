import { useId, useState, type ComponentProps, type FormEvent } from 'react';
import { formatNumber } from '../format.js';

interface LabelProps {
  label: string;
  hint?: string | undefined;
}

type FieldProps = LabelProps & ComponentProps<'input'>;

/** An input that shows its validation error inline: `invalidMessage`, or the message passed to `showFieldError`. */
export function Field({
  label,
  hint,
  invalidMessage = `${label} is needed.`,
  ...input
}: FieldProps & { invalidMessage?: string }) {
  const id = useId();
  const [errorMessage, setErrorMessage] = useState<string>();

  function onInvalid(event: FormEvent<HTMLInputElement>) {
    event.preventDefault();
    const { validity, validationMessage, form } = event.currentTarget;
    // A custom error involves two fields, and editing either may fix it.
    if (validity.customError) addEventListener('input', () => setErrorMessage(undefined), { once: true });
    setErrorMessage(validity.customError ? validationMessage : invalidMessage);
    (form?.querySelector<HTMLElement>(':invalid') ?? event.currentTarget).focus();
  }

  return (
    <div className={input.type === 'checkbox' ? 'check' : 'field'}>
      <label htmlFor={id}>{label}</label>
      <input
        id={id}
        aria-describedby={(errorMessage ?? hint) && `${id}-note`}
        aria-invalid={errorMessage !== undefined}
        onInvalid={onInvalid}
        onInput={() => setErrorMessage(undefined)}
        {...input}
      />
      {(errorMessage ?? hint) && (
        <small id={`${id}-note`} className={errorMessage && 'error-text'} role={errorMessage && 'alert'}>
          {errorMessage ?? hint}
        </small>
      )}
    </div>
  );
}

export function NumberField({ label, unit, ...input }: FieldProps & { unit?: string; min: number; max: number }) {
  const suffix = unit === '%' ? unit : unit ? ` ${unit}` : '';
  const invalidMessage = `${label} takes a whole number from ${formatNumber(input.min)} to ${formatNumber(input.max)}${suffix}.`;
  return <Field type="number" label={unit ? `${label} (${unit})` : label} invalidMessage={invalidMessage} {...input} />;
}

export function AddressField(props: FieldProps) {
  const invalidMessage = `${props.label} starts with http:// or https://.`;
  return (
    <Field type="url" required pattern="\s*[hH][tT][tT][pP][sS]?://.+" invalidMessage={invalidMessage} {...props} />
  );
}

export function Select({ label, ...select }: Pick<LabelProps, 'label'> & ComponentProps<'select'>) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <select id={id} {...select} />
    </div>
  );
}

export function TextArea({ label, ...input }: Pick<LabelProps, 'label'> & ComponentProps<'textarea'>) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <textarea id={id} dir="auto" {...input} />
    </div>
  );
}

interface SegmentedControlProps<T> {
  label: string;
  options: [value: T, label: string][];
  value: T;
  onChange: (value: T) => void;
}

export function SegmentedControl<T extends string>({ label, options, value, onChange }: SegmentedControlProps<T>) {
  const name = useId();
  return (
    <div className="segmented" role="radiogroup" aria-label={label}>
      {options.map(([option, text]) => (
        <label key={option}>
          <input type="radio" name={name} checked={option === value} onChange={() => onChange(option)} />
          {text}
        </label>
      ))}
    </div>
  );
}

export function FileButton({
  children,
  onFiles,
  ...input
}: ComponentProps<'input'> & { onFiles: (files: File[]) => void }) {
  return (
    <label className="button">
      {children}
      <input
        type="file"
        className="visually-hidden"
        onChange={({ currentTarget }) => {
          onFiles([...(currentTarget.files ?? [])]);
          currentTarget.value = '';
        }}
        {...input}
      />
    </label>
  );
}

export function ErrorText({ children }: { children: string | null | undefined }) {
  if (!children) return null;
  return (
    <p className="error-text" role="alert">
      {children}
    </p>
  );
}

/** Prevents a form's default submission, and returns accessors for its fields by name. */
export function readForm(event: FormEvent<HTMLFormElement>) {
  event.preventDefault();
  const form = event.currentTarget;
  const data = new FormData(form);
  const getRawText = (name: string) => (data.get(name) as string | null) ?? '';
  return {
    getRawText,
    getText: (name: string) => getRawText(name).trim(),
    isChecked: (name: string) => data.has(name),
    showFieldError(name: string, errorMessage: string) {
      const input = form.elements.namedItem(name) as HTMLInputElement;
      input.setCustomValidity(errorMessage);
      input.reportValidity();
      input.setCustomValidity('');
    },
  };
}
