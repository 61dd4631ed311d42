// Tools with Zod schemas, and the AI SDK's tools.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as six from 'ai-6';
import * as seven from 'ai';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { getRequestParts, createToolCall } from './api/model.js';
import { createChat, openStore, assertRejects, createTool } from './api/support.js';

const tripSchema = z.object({ city: z.string().trim(), days: z.number().default(2) });

/** Returns the results that the model receives for calls of `toolDefinition` with `inputs`. */
async function getToolResults(toolDefinition, ...inputs) {
  const { session, model } = await createChat({ tools: { own: toolDefinition } });
  model.reply(inputs.map((input) => createToolCall('own', input)));
  await session.send('Go');
  return {
    results: getRequestParts(model.getLastRequest(), 'toolResult'),
    spec: model.getLastRequest().tools[0],
    session,
  };
}

test('a Zod schema describes, validates and parses the input', async () => {
  const { results, spec } = await getToolResults(
    createTool((input) => input, { inputSchema: tripSchema }),
    { city: ' Porto ' },
    { days: 'two' },
  );
  assert.deepEqual([spec.inputSchema.required, spec.inputSchema.properties.city], [['city'], { type: 'string' }]);
  assert.deepEqual([results[0].output, results[1].isError], [{ city: 'Porto', days: 2 }, true]);
  assert.match(results[1].output, /input is not valid: city: .*; days: /);
});

test('no approval is requested for a call with invalid input', async () => {
  const { results, session } = await getToolResults(
    createTool(() => 1, { inputSchema: tripSchema, needsApproval: true }),
    {},
  );
  assert.deepEqual([results[0].isError, session.pendingToolCalls], [true, []]);
});

test('a schema that has no JSON Schema is rejected by name', async () => {
  for (const inputSchema of [z3.object({}), z.object({ when: z.date() })]) {
    await assertRejects(
      openStore({ tools: { own: createTool(() => 1, { inputSchema }) } }),
      'invalid-argument',
      /tools.own.inputSchema/,
    );
  }
});

for (const [version, sdk] of Object.entries({ 6: six, 7: seven })) {
  test(`AI SDK ${version}: each kind of schema works, and a tool that streams returns its last value`, async () => {
    async function* execute({ city }, { toolCallId, abortSignal }) {
      yield 'Looking';
      yield [city, toolCallId, abortSignal.aborted];
    }
    const schemas = [
      tripSchema,
      sdk.zodSchema(z3.object({ city: z3.string() })),
      sdk.jsonSchema(async () => ({ type: 'object', required: ['city'] })),
    ];
    for (const inputSchema of schemas) {
      const { results, spec } = await getToolResults(sdk.tool({ inputSchema, execute }), { city: 'Porto' }, {});
      assert.deepEqual(
        [results[0].output, spec.inputSchema.required, spec.description],
        [['Porto', 'call', false], ['city'], ''],
      );
      assert.equal(results[1].isError, inputSchema === schemas[2] ? undefined : true);
    }
  });

  test(`AI SDK ${version}: the model gets what toModelOutput returns`, async () => {
    const image =
      version === '6' ? { type: 'image-data', data: 'AAAA' } : { type: 'file', data: { type: 'data', data: 'AAAA' } };
    const toModelOutput = () => ({ type: 'content', value: [{ ...image, mediaType: 'image/png' }] });
    const { results } = await getToolResults(
      sdk.tool({ inputSchema: z.object({}), execute: () => 'Hidden', toModelOutput }),
      {},
    );
    assert.deepEqual(
      [results[0].output, results[0].files[0].url],
      [['[File 1: image/png]'], 'data:image/png;base64,AAAA'],
    );
  });
}
