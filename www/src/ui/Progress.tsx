interface Props {
  label: string;
  /** Null for indeterminate progress. */
  fraction: number | null;
  detail?: string;
  onCancel?: () => void;
}

export function Progress({ label, fraction, detail, onCancel }: Props) {
  return (
    <div className="progress">
      <div className="row">
        <span className="grow">{label}</span>
        <small>{detail}</small>
        {fraction !== null && onCancel && (
          <button className="link-button" onClick={onCancel}>
            Cancel
          </button>
        )}
      </div>
      <progress aria-label={label} value={fraction ?? undefined} />
    </div>
  );
}
