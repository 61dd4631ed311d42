import { openSessions } from 'chatfold';
import 'chatfold/elements';
import { useSession, useSessionList } from 'chatfold/react';
import { act, memo, StrictMode } from 'react';
import { createRoot, hydrateRoot } from 'react-dom/client';
import { renderToString } from 'react-dom/server';

/** What has been rendered, in order. */
const renders = [];

const Row = memo(({ item }) => {
  renders.push(item.id);
  return <li>{item.text ?? item.title}</li>;
});

function Chat({ session }) {
  const snapshot = useSession(session);
  return (
    <>
      <ol>
        {snapshot?.messages.map((message) => (
          <Row key={message.id} item={message} />
        ))}
      </ol>
      <chatfold-meter session={session} />
    </>
  );
}

function List({ sessions, titles }) {
  const list = useSessionList(sessions, { pageSize: 2, filter: titles && (({ title }) => titles.includes(title)) });
  return (
    <>
      <ol>
        {list.sessions.map((header) => (
          <Row key={header.id} item={header} />
        ))}
      </ol>
      <p>{list.loading ? 'loading' : (list.error?.code ?? (list.hasMore ? 'more' : 'end'))}</p>
      <button onClick={list.loadMore}>Load more</button>
    </>
  );
}

const views = { Chat, List };
const container = document.querySelector('main');
let root;

function view(name, props) {
  const View = views[name];
  return <StrictMode>{View && <View {...props} />}</StrictMode>;
}

/** Returns once effects have run. */
async function settled(work) {
  globalThis.IS_REACT_ACT_ENVIRONMENT = true;
  await act(async () => work());
  globalThis.IS_REACT_ACT_ENVIRONMENT = false;
}

Object.assign(globalThis, {
  openSessions,
  renders,
  show: (name, props) => settled(() => (root ??= createRoot(container)).render(view(name, props))),
  hydrate(name, props) {
    container.innerHTML = renderToString(view(name, props));
    return settled(() => (root = hydrateRoot(container, view(name, props))));
  },
});
