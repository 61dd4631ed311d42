import { PlainText } from './PlainText.js';

export function Collapsible({ label, text }: { label: string; text: string }) {
  return (
    <details className="secondary-text">
      <summary>{label}</summary>
      <PlainText text={text} />
    </details>
  );
}
