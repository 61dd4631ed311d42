// Type-checked by react.test.js, never run.
import type { Session, Snapshot } from 'chatfold';
import 'chatfold/elements';
import { useSession } from 'chatfold/react';

declare const session: Session;

export const snapshot: Snapshot = useSession(session);
// @ts-expect-error With no session there is no snapshot.
export const missing: Snapshot = useSession(null);

export const meter = <chatfold-meter session={null} className="meter" ref={(element) => void element?.session} />;
export const button = <chatfold-compact-button session={session} disabled labels={{ saved: (n) => n.trim() }} />;
// @ts-expect-error An id is not a session.
export const byId = <chatfold-meter session="main" />;
// @ts-expect-error This label is the button's.
export const mislabelled = <chatfold-meter labels={{ stop: 'Halt' }} />;

document.createElement('chatfold-meter').session = session;
document.createElement('chatfold-compact-button').disabled = true;
