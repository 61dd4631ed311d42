import { FileText, Paperclip, X } from 'lucide-react';
import { useRef } from 'react';
import { IconButton } from '../ui/IconButton.js';
import { BlobImage, isBitmap } from './Attachment.js';

export function AttachButton({ onFiles }: { onFiles: (files: File[]) => void }) {
  const picker = useRef<HTMLInputElement>(null);
  return (
    <>
      <IconButton icon={Paperclip} label="Attach files" className="attach" onClick={() => picker.current?.click()} />
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          onFiles([...(currentTarget.files ?? [])]);
          currentTarget.value = '';
        }}
      />
    </>
  );
}

export function DraftFiles({ files, onChange }: { files: readonly File[]; onChange: (files: File[]) => void }) {
  if (files.length === 0) return null;
  return (
    <ul className="draft-files" aria-label="Attachments">
      {files.map((file, index) => (
        <li key={index} className="row">
          {isBitmap(file.type) ? (
            <BlobImage blob={file} mediaType={file.type} alt="" fallback={<FileText />} />
          ) : (
            <FileText />
          )}
          <span dir="auto">{file.name}</span>
          <IconButton icon={X} label={`Remove ${file.name}`} onClick={() => onChange(files.toSpliced(index, 1))} />
        </li>
      ))}
    </ul>
  );
}
