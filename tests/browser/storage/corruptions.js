// Functions that corrupt a record of a database dump. In a header, only the text is corrupted and `order` is kept.

export const isSearchIndex = (value) => value.base64 !== undefined && value.blobType === undefined && !value.isBuffer;

const getFirstHalf = (text) => text.slice(0, text.length >> 1);
const createCorruption = (corrupt) => (value) =>
  value.order ? { ...value, text: corrupt(value.text) } : corrupt(value);
const mapBytes = (value, transform) => ({ ...value, base64: btoa(transform(atob(value.base64))) });

export const CORRUPTIONS = {
  'a truncated value': createCorruption((value) =>
    value.base64 === undefined ? getFirstHalf(value) : mapBytes(value, getFirstHalf),
  ),
  'a wrong shape': createCorruption((value) =>
    isSearchIndex(value) ? mapBytes(value, () => '\xff'.repeat(40)) : '[["wrong"],{"shape":1}]',
  ),
  'a wrong type': createCorruption(() => 42),
};
