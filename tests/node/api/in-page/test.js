// A minimal node:test for a page.
export const cases = [];
const hooks = [];

export const test = (name, body) => void cases.push({ name, body });
export const afterEach = (hook) => void hooks.push(hook);

export async function run(index) {
  const errors = [];
  for (const step of [cases[index].body, ...hooks])
    await Promise.resolve()
      .then(step)
      .catch((error) => errors.push(error));
  if (errors.length > 0) throw errors[0];
}
