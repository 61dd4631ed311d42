import { createStore, del, get, set } from 'idb-keyval';

export interface SyncAccount {
  /** Includes the user name and password. */
  url: string;
  /** A non-extractable key derived from the passphrase, which is never stored. */
  key: CryptoKey;
  uploadsPrivateChats: boolean;
  /** The account is only valid for this database, so `clear()` invalidates it. */
  databaseId: string;
}

const store = createStore('chatfold-app:sync', 'account');

export const readAccount = () => get<SyncAccount>('current', store);
export const writeAccount = (account: SyncAccount | null) =>
  account ? set('current', account, store) : del('current', store);

export interface SyncCredentials {
  address: string;
  user: string;
  password: string;
}

/** If `user` is empty, any credentials in `address` are kept. */
export function buildAuthenticatedUrl({ address, user, password }: SyncCredentials) {
  const url = new URL(address);
  if (user) Object.assign(url, { username: encodeURIComponent(user), password: encodeURIComponent(password) });
  return url.href;
}

/** A user name that was typed into the URL may contain an unescaped %. */
export const getUserName = ({ url }: SyncAccount) =>
  decodeURIComponent(new URL(url).username.replace(/%(?![\da-f]{2})/gi, '%25'));

/** Returns the URL without credentials or the query, which may contain a token. */
export function getDisplayUrl({ url }: SyncAccount) {
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}
