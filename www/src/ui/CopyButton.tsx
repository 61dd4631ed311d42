import { Check, Copy } from 'lucide-react';
import { useState } from 'react';
import { reportIfRejected } from '../state/notice.js';
import { IconButton } from './IconButton.js';

export function CopyButton({ label, getText }: { label: string; getText: () => string }) {
  const [copied, setCopied] = useState(false);
  async function copy() {
    await navigator.clipboard.writeText(getText());
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  return (
    <IconButton
      icon={copied ? Check : Copy}
      label={copied ? 'Copied' : label}
      onClick={() => reportIfRejected(copy())}
    />
  );
}
