// A minimal node:assert/strict for a page.
const formatValue = (value) => JSON.stringify(value)?.slice(0, 2000);

function fail(message) {
  throw new Error(message);
}

function ok(condition, message = 'The value is not truthy.') {
  if (!condition) fail(message);
}

function isDeepEqual(one, other) {
  if (typeof one !== 'object' || typeof other !== 'object' || !one || !other) return Object.is(one, other);
  const keys = Object.keys(one);
  return (
    Object.getPrototypeOf(one) === Object.getPrototypeOf(other) &&
    keys.length === Object.keys(other).length &&
    keys.every((key) => Object.hasOwn(other, key) && isDeepEqual(one[key], other[key]))
  );
}

const createAssertion = (condition, relation) => (actual, expected, message) => {
  if (!condition(actual, expected))
    fail(
      message ??
        `${formatValue(actual)}\n${relation}\n${expected instanceof RegExp ? expected : formatValue(expected)}`,
    );
};

export default {
  fail,
  ok,
  equal: createAssertion(Object.is, 'is not'),
  deepEqual: createAssertion(isDeepEqual, 'differs from'),
  notDeepEqual: createAssertion((one, other) => !isDeepEqual(one, other), 'equals'),
  match: createAssertion((text, pattern) => text.search(pattern) >= 0, 'does not match'),
  doesNotMatch: createAssertion((text, pattern) => text.search(pattern) < 0, 'matches'),
};
