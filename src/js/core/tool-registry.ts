// Validates the app's tools, describes them to the engine and runs their calls.

import { checkArgument, isObject } from '../arguments.js';
import type { ToolCall } from '../types/generated.js';
import type { Tool, ToolContext } from '../types/index.js';
import { toJson } from './to-json.js';
import { toToolResult } from './tool-results.js';
import { parseToolSchema, type ToolSchema } from './tool-schemas.js';

/** The extra fields of an AI SDK tool. */
interface SdkTool extends Tool {
  type?: string;
  toModelOutput?(options: { toolCallId: string; input: unknown; output: unknown }): unknown;
}

async function resolveLastValue(returned: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(returned))) return returned;
  let last: unknown;
  for await (last of returned as AsyncIterable<unknown>);
  return last;
}

export class ToolRegistry {
  readonly #tools = new Map<string, { tool: SdkTool; schema: ToolSchema }>();

  static async create(tools: Record<string, Tool>): Promise<ToolRegistry> {
    checkArgument(isObject(tools), 'tools', 'an object of tools by name', tools);
    const registry = new ToolRegistry();
    for (const [name, tool] of Object.entries<SdkTool>(tools)) {
      const field = `tools.${name}`;
      checkArgument(isObject(tool), field, 'an object', tool);
      checkArgument(
        tool.type !== 'provider',
        field,
        "a tool that the app runs. Pass a provider's tool in the client's options",
      );
      checkArgument(
        ['function', 'undefined'].includes(typeof tool.execute),
        `${field}.execute`,
        'a function',
        tool.execute,
      );
      checkArgument(
        ['function', 'boolean', 'undefined'].includes(typeof tool.needsApproval),
        `${field}.needsApproval`,
        'true, false or a function',
        tool.needsApproval,
      );
      registry.#tools.set(name, { tool, schema: await parseToolSchema(tool.inputSchema, `${field}.inputSchema`) });
    }
    return registry;
  }

  /** Returns the tool definitions in the engine's format. */
  toDefinitions(): unknown {
    const definitions = Array.from(this.#tools, ([name, { tool, schema }]) => {
      const { description, timeoutMs, parallel } = tool;
      const text = typeof description === 'function' ? description({}) : description;
      return [
        name,
        {
          description: text,
          inputSchema: schema.json,
          timeoutMs,
          parallel,
          execute: !!tool.execute,
          needsApproval: !!tool.needsApproval,
        },
      ];
    });
    return toJson(Object.fromEntries(definitions));
  }

  /** Throws if the input is invalid, so that the user is never asked to approve a call that cannot run. */
  async needsApproval(call: ToolCall, context: ToolContext): Promise<boolean> {
    const { tool, input } = await this.#parseCall(call);
    return Boolean(
      typeof tool.needsApproval === 'function' ? await tool.needsApproval(input, context) : tool.needsApproval,
    );
  }

  async run(call: ToolCall, context: ToolContext): Promise<unknown> {
    const { tool, input } = await this.#parseCall(call);
    context.signal.throwIfAborted();
    const output = await resolveLastValue(await tool.execute?.(input, context));
    if (!tool.toModelOutput) return toToolResult(output);
    const { type, value, reason } = (await tool.toModelOutput({ toolCallId: call.id, input, output })) as Record<
      string,
      unknown
    >;
    if (type === 'text' || type === 'json' || type === 'content') return toToolResult(value);
    throw new Error(typeof value === 'string' ? value : JSON.stringify(value ?? reason ?? type));
  }

  async #parseCall({ name, input }: ToolCall): Promise<{ tool: SdkTool; input: unknown }> {
    const entry = this.#tools.get(name);
    if (!entry) throw new Error(`There is no tool named "${name}".`);
    return { tool: entry.tool, input: await entry.schema.parse(input) };
  }
}
