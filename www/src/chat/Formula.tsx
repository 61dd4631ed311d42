import { lazy, Suspense } from 'react';
import { ErrorBoundary } from 'react-error-boundary';

const KatexFormula = lazy(() => import('./KatexFormula.js'));

/** Shows the TeX source until KaTeX has loaded, or if KaTeX cannot parse it. */
export function Formula({ tex, isDisplay }: { tex: string; isDisplay: boolean }) {
  const source = <code>{tex.trim()}</code>;
  return (
    <span className={isDisplay ? 'formula display' : 'formula'} dir="ltr" tabIndex={isDisplay ? 0 : undefined}>
      <ErrorBoundary fallback={source}>
        <Suspense fallback={source}>
          <KatexFormula tex={tex} isDisplay={isDisplay} fallback={source} />
        </Suspense>
      </ErrorBoundary>
    </span>
  );
}
