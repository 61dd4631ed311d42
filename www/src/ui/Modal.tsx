import { X } from 'lucide-react';
import { useLayoutEffect, useRef, type ReactNode, type SyntheticEvent } from 'react';
import { IconButton } from './IconButton.js';

interface Props {
  label: string;
  /** Called when the user asks to close the dialog. It stays open for as long as it is rendered. */
  onClose: () => void;
  className?: string;
  children: ReactNode;
}

/** A native modal dialog, which traps the focus and restores it on close. */
export function Modal({ label, onClose, className, children }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current!;
    dialog.showModal();
    return () => dialog.close();
  }, []);

  // A page cannot always cancel Escape or a phone's Back button, so the dialog is reopened.
  function reopenIfClosed({ currentTarget }: SyntheticEvent<HTMLDialogElement>) {
    if (currentTarget.open || !currentTarget.isConnected) return;
    currentTarget.showModal();
    onClose();
  }

  function requestClose(event: SyntheticEvent) {
    if (event.target !== event.currentTarget || !event.cancelable) return;
    event.preventDefault();
    onClose();
  }

  return (
    <dialog
      ref={ref}
      className={className}
      aria-label={label}
      onCancel={requestClose}
      onMouseDown={requestClose}
      onClose={reopenIfClosed}
    >
      {children}
    </dialog>
  );
}

export function PanelHeader({ label, onClose }: Pick<Props, 'label' | 'onClose'>) {
  return (
    <div className="panel-header">
      <h2>{label}</h2>
      <IconButton icon={X} label="Close" onClick={onClose} />
    </div>
  );
}

export function Dialog({ label, onClose, className = '', children }: Props) {
  return (
    <Modal label={label} onClose={onClose} className={`dialog ${className}`}>
      <PanelHeader label={label} onClose={onClose} />
      <div className="panel-body">{children}</div>
    </Modal>
  );
}
