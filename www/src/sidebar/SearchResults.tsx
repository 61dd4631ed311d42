import type { SearchHit, Session, SessionHeader } from 'chatfold';
import { Fragment, useCallback, useEffect, useState } from 'react';
import { formatCount } from '../format.js';
import { useTitle } from '../state/titles.js';
import { showChat, useWorkspace } from '../state/workspace.js';
import { ErrorText } from '../ui/fields.js';
import { useAsyncValue } from '../ui/hooks.js';
import { stripMarkdown } from './strip-markdown.js';

const pageSize = 20;

const normalizeText = (text: string) =>
  text
    .normalize('NFKD')
    .replace(/\p{Diacritic}/gu, '')
    .toLowerCase();

/** A title matches if it contains every word, ignoring case and accents. */
function createTitleFilter(query: string) {
  const words = normalizeText(query).match(/[^\s"]+/g);
  return ({ title }: SessionHeader) => !!title && !!words?.every((word) => normalizeText(title).includes(word));
}

export function SearchResults({ query }: { query: string }) {
  const { sessions } = useWorkspace();
  const [page, setPage] = useState({ query, limit: pageSize });
  const limit = page.query === query ? page.limit : pageSize;
  const search = useCallback(
    async (signal: AbortSignal) => {
      // Requesting one extra hit reveals whether there are more.
      const hits = await sessions.search(query, { limit: limit + 1, signal });
      signal.throwIfAborted();
      const titleMatches = await sessions.list({ limit, filter: createTitleFilter(query) });
      const loadedHits = hits.slice(0, limit).map(async (hit) => ({ hit, chat: await sessions.get(hit.sessionId) }));
      return {
        chats: titleMatches.sessions,
        messages: await Promise.all(loadedHits),
        hasMore: hits.length > limit || titleMatches.cursor !== null,
      };
    },
    [sessions, query, limit],
  );
  const { value, error, reload } = useAsyncValue(search);
  useEffect(() => sessions.subscribe(reload), [sessions, reload]);
  if (error) return <ErrorText>{error}</ErrorText>;

  return (
    <>
      <p className="sidebar-note" role="status">
        {value?.hasMore && 'The best '}
        {value ? formatCount(value.chats.length + value.messages.length, 'result') : 'Searching…'}
      </p>
      <ul aria-label="Search results">
        {value?.chats.map(({ id, title }) => (
          <li key={id}>
            <button className="search-result row" onClick={() => showChat(id)}>
              <strong className="grow" dir="auto">
                {title}
              </strong>
              <span className="tag">Title</span>
            </button>
          </li>
        ))}
        {value?.messages.map(
          ({ hit, chat }) => chat && <MessageHit key={`${hit.sessionId} ${hit.messageId}`} hit={hit} chat={chat} />,
        )}
      </ul>
      {value?.hasMore && (
        <button className="link-button sidebar-note" onClick={() => setPage({ query, limit: limit + pageSize })}>
          Show more results
        </button>
      )}
    </>
  );
}

function MessageHit({ hit, chat }: { hit: SearchHit; chat: Session }) {
  const title = useTitle(chat.getSnapshot());
  const words = hit.highlights.map((span) => hit.snippet.slice(...span));
  return (
    <li>
      <button className="search-result" onClick={() => showChat(hit.sessionId, { ...hit, words })}>
        <span className="row">
          <strong className="grow" dir="auto">
            {title}
          </strong>
          {hit.compacted && <span className="tag">Folded</span>}
        </span>
        <Snippet {...hit} />
      </button>
    </li>
  );
}

function Snippet({ snippet, highlights }: SearchHit) {
  const characters = stripMarkdown(snippet, highlights);
  const sliceText = (start = 0, end?: number) => characters.slice(start, end).join('');
  return (
    <span className="snippet" dir="auto">
      {highlights.map(([start, end], index) => (
        <Fragment key={start}>
          {sliceText(highlights[index - 1]?.[1], start)}
          <mark>{sliceText(start, end)}</mark>
        </Fragment>
      ))}
      {sliceText(highlights.at(-1)?.[1])}
    </span>
  );
}
