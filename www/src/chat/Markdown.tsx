import { isValidElement, memo, useDeferredValue, useRef, type ComponentProps, type ReactNode } from 'react';
import { ErrorBoundary } from 'react-error-boundary';
import ReactMarkdown, { type Components } from 'react-markdown';
import rehypeHighlight from 'rehype-highlight';
import remarkBreaks from 'remark-breaks';
import remarkGfm from 'remark-gfm';
import { CopyButton } from '../ui/CopyButton.js';
import { Formula } from './Formula.js';
import { Link } from './Link.js';
import { remarkMaths } from './maths.js';
import { PlainText } from './PlainText.js';

const maxMarkdownLength = 50_000;

// The plugin registers every grammar each time it is set up, which is once for each render.
const highlight = rehypeHighlight();
const rehypePlugins = [() => highlight];
const remarkPlugins = [remarkGfm, remarkMaths, remarkBreaks];

function CodeBlock({ children }: { children?: ReactNode }) {
  const code = useRef<HTMLPreElement>(null);
  const { className, children: text } = isValidElement<ComponentProps<'code'>>(children) ? children.props : {};
  const language = className?.match(/language-(\S+)/)?.[1];
  if (language === 'math' && typeof text === 'string') return <Formula tex={text} isDisplay />;
  return (
    <div className="code-block">
      <div className="row">
        <small className="grow">{language}</small>
        <CopyButton label="Copy code" getText={() => code.current?.textContent ?? ''} />
      </div>
      <pre ref={code} tabIndex={0} dir="ltr">
        {children}
      </pre>
    </div>
  );
}

const components: Components = {
  a: Link,
  data: ({ value, className }) => <Formula tex={String(value)} isDisplay={className === 'display'} />,
  // An image would load automatically, and its URL could exfiltrate the chat.
  img: ({ src, alt }) => <Link href={src}>Image: {alt || 'untitled'}</Link>,
  input: ({ checked }) => <input type="checkbox" checked={checked} disabled aria-label="Done" />,
  pre: CodeBlock,
  table: ({ children }) => <table tabIndex={0}>{children}</table>,
};

const MarkdownContent = memo(function MarkdownContent({ text }: { text: string }) {
  return (
    <div className="markdown">
      <ReactMarkdown components={components} remarkPlugins={remarkPlugins} rehypePlugins={rehypePlugins}>
        {text}
      </ReactMarkdown>
    </div>
  );
});

/** HTML in the text is shown as text. What is too long or too deeply nested to parse is shown plain. */
export function Markdown({ text }: { text: string }) {
  // Typing and scrolling come before parsing the next chunk of a stream.
  const deferred = useDeferredValue(text);
  const plainText = <PlainText text={deferred} />;
  if (deferred.length > maxMarkdownLength) return plainText;
  return (
    <ErrorBoundary fallback={plainText} resetKeys={[deferred]}>
      <MarkdownContent text={deferred} />
    </ErrorBoundary>
  );
}
