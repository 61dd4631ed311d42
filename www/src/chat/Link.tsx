import type { ReactNode } from 'react';

/** Renders a link for http, https and mailto URLs, and plain text for any other. */
export function Link({ href, children }: { href?: string | undefined; children?: ReactNode }) {
  if (!href || !/^(https?|mailto):/i.test(href)) return children;
  return (
    <a href={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}
