// The kinds of `inputSchema`: JSON Schema, Standard Schema, and the AI SDK's own.

import { checkArgument } from '../arguments.js';
import type { StandardSchema } from '../types/index.js';
import { getErrorMessage } from './serialize-error.js';

/** The return type of the AI SDK's `jsonSchema()` and `zodSchema()`. */
interface SdkSchema {
  jsonSchema: unknown;
  validate?: (value: unknown) => Promise<{ success: boolean; value?: unknown; error?: unknown }>;
}

export interface ToolSchema {
  json: unknown;
  /** Returns the parsed input, or throws the validation error. */
  parse(input: unknown): Promise<unknown>;
}

const createInvalidInputError = (reason: string): Error => new Error(`Its input is not valid: ${reason}`);

function wrapStandardSchema({ validate, jsonSchema }: StandardSchema['~standard'], field: string): ToolSchema {
  const expected = 'a Standard Schema that can give a JSON Schema, such as one of Zod 4';
  checkArgument(jsonSchema, field, expected);
  let json: unknown;
  try {
    json = jsonSchema?.input({ target: 'draft-07' });
  } catch (cause) {
    checkArgument(false, field, `${expected}. This one cannot: ${getErrorMessage(cause)}`);
  }
  return {
    json,
    async parse(input) {
      const { value, issues } = await validate(input);
      if (!issues) return value;
      const lines = issues.map(({ message, path = [] }) => {
        const keys = path.map((step) => String(typeof step === 'object' ? step.key : step));
        return keys.length > 0 ? `${keys.join('.')}: ${message}` : message;
      });
      throw createInvalidInputError(lines.join('; '));
    },
  };
}

async function wrapSdkSchema(schema: SdkSchema): Promise<ToolSchema> {
  return {
    json: await schema.jsonSchema,
    async parse(input) {
      const { success, value, error } = (await schema.validate?.(input)) ?? { success: true, value: input };
      if (!success) throw createInvalidInputError(getErrorMessage(error));
      return value;
    },
  };
}

export async function parseToolSchema(schema: unknown, field: string): Promise<ToolSchema> {
  const fields = Object(schema) as object;
  if ('~standard' in fields) return wrapStandardSchema((schema as StandardSchema)['~standard'], field);
  if (Symbol.for('vercel.ai.schema') in fields) return wrapSdkSchema(schema as SdkSchema);
  // The AI SDK's lazy schemas.
  if (typeof schema === 'function') return parseToolSchema((schema as () => unknown)(), field);
  return { json: schema, parse: (input) => Promise.resolve(input) };
}
