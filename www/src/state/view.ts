import type { SearchHit } from 'chatfold';
import { create } from 'zustand';

export type DialogName = 'model' | 'settings' | 'memory' | 'data' | 'sync';

export interface ConfirmationRequest {
  title: string;
  detail: string;
  /** The button's label, if not "Delete". */
  confirmLabel?: string;
  cancelLabel?: string;
  /** `signal` aborts if the user cancels while the action is queued. */
  onConfirm: (signal: AbortSignal) => Promise<void>;
}

export type MessageLocation = Pick<SearchHit, 'sessionId' | 'messageId' | 'sequence'> & {
  /** The words that a search matched in the message. */
  words?: string[];
};

interface ViewState {
  dialog: DialogName | null;
  confirmation: ConfirmationRequest | null;
  /** On a narrow screen. A wide one always shows the sidebar. */
  sidebarOpen: boolean;
  contextOpen: boolean;
  /** The message to scroll to. */
  targetMessage: MessageLocation | null;
}

export const useView = create<ViewState>(() => ({
  dialog: null,
  confirmation: null,
  sidebarOpen: false,
  contextOpen: false,
  targetMessage: null,
}));

export const openDialog = (dialog: DialogName) => useView.setState({ dialog, sidebarOpen: false });
export const closeDialog = () => useView.setState({ dialog: null });
export const closeSidebar = () => useView.setState({ sidebarOpen: false });
export const showConfirmation = (confirmation: ConfirmationRequest) => useView.setState({ confirmation });

export const confirmDiscard = (discard: () => void) =>
  showConfirmation({
    title: 'Discard your changes?',
    detail: 'What you entered has not been saved.',
    confirmLabel: 'Discard',
    cancelLabel: 'Keep editing',
    onConfirm: async () => discard(),
  });
