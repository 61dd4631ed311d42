import { useEffect, useState } from 'react';
import { importFiles } from '../state/import.js';
import { openDialog } from '../state/view.js';
import { hasUnsavedForm } from '../ui/unsaved.js';

/** Imports files that are dropped anywhere on the page. */
export function DropZone() {
  const [dragging, setDragging] = useState(false);

  useEffect(() => {
    const controller = new AbortController();
    function addFileDragListener(
      type: 'dragover' | 'dragleave' | 'drop',
      handle: (event: DragEvent, files: FileList) => void,
    ) {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes('Files')) return;
        // The composer has already handled this event.
        if (event.defaultPrevented) return setDragging(false);
        event.preventDefault();
        handle(event, event.dataTransfer.files);
      };
      addEventListener(type, listener, { signal: controller.signal });
    }

    addFileDragListener('dragover', () => setDragging(true));
    addFileDragListener('dragleave', ({ relatedTarget }) => setDragging(relatedTarget !== null));
    addFileDragListener('drop', (_, files) => {
      setDragging(false);
      if (!hasUnsavedForm()) openDialog('data');
      importFiles([...files]);
    });
    return () => controller.abort();
  }, []);

  return dragging && <div className="drop-zone">Drop to import chats, or on the message box to attach</div>;
}
