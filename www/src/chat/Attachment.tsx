import type { FilePart } from 'chatfold';
import { Paperclip } from 'lucide-react';
import { useCallback, useState, type ReactNode } from 'react';

/** Excludes SVG: opened in its own tab, its object URL would run scripts in this app's origin. */
export const isBitmap = (mediaType: string) => /^image\/[\w.-]+$/i.test(mediaType);

/** Only embedded images are shown. Fetching a remote one would reveal to its host that the chat was opened. */
export function Attachment({ url, blob, name, mediaType }: FilePart) {
  const alt = name ?? 'Attached image';
  const baseMediaType = mediaType.replace(/\s*;.*/s, '');
  const label = name ?? 'Attached file';
  const fileLink = (
    <p className="row">
      <Paperclip /> {blob ? <BlobDownload blob={blob} label={label} fileName={name ?? 'attachment'} /> : label}
    </p>
  );
  if (blob && isBitmap(baseMediaType))
    return <BlobImage blob={blob} mediaType={baseMediaType} alt={alt} fallback={fileLink} />;
  return url?.startsWith('data:image/') ? <img src={url} alt={alt} /> : fileLink;
}

interface ImageProps {
  blob: Blob;
  mediaType: string;
  alt: string;
  /** Shown if the browser cannot decode the image, such as HEIC or TIFF. */
  fallback: ReactNode;
}

export function BlobImage({ blob, mediaType, alt, fallback }: ImageProps) {
  const [failedBlob, setFailedBlob] = useState<Blob>();
  const ref = useObjectUrl('src', blob, mediaType);
  return failedBlob === blob ? fallback : <img ref={ref} alt={alt} onError={() => setFailedBlob(blob)} />;
}

function BlobDownload({ blob, label, fileName }: { blob: Blob; label: string; fileName: string }) {
  // This media type makes the browser download the file instead of opening it as a page.
  const ref = useObjectUrl('href', blob, 'application/octet-stream');
  return (
    <a ref={ref} download={fileName}>
      {label}
    </a>
  );
}

/** A ref that points an element's attribute at the Blob, for as long as the element is on the page. */
function useObjectUrl(attribute: 'src' | 'href', blob: Blob, mediaType: string) {
  return useCallback(
    (element: HTMLElement | null) => {
      const url = URL.createObjectURL(blob.slice(0, blob.size, mediaType));
      element?.setAttribute(attribute, url);
      return () => URL.revokeObjectURL(url);
    },
    [attribute, blob, mediaType],
  );
}
