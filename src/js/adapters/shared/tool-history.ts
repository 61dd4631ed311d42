// Some providers refuse a history with tool calls when the request defines no tools. They accept it as text.

import type { PromptMessage, PromptPart } from '../../types/index.js';
import type { Fallback } from './dialect.js';
import { extractToolResultFiles } from './files.js';

export interface ToolHistoryDialect {
  /** True if the provider accepts tool calls and results only in a request that defines tools. */
  requiresToolDefinitions: boolean;
}

const TOOL_DEFINITIONS = /\btools\b|tool.?config|tool.definition/i;
const MISSING_FIELD = /defin|without|requir|missing|specif|provided|empty|\bmust\b|\bno tools\b/i;

export const TOOL_HISTORY_FALLBACK: Fallback<ToolHistoryDialect> = {
  matches: (errorText) => TOOL_DEFINITIONS.test(errorText) && MISSING_FIELD.test(errorText),
  apply: () => ({ requiresToolDefinitions: true }),
};

/** Rewrites each tool call as assistant text, and each message of tool results as a user message. */
export function convertToolHistoryToText(messages: PromptMessage[]): PromptMessage[] {
  return messages.map((message) => {
    if (!message.parts.some(({ type }) => type === 'toolCall' || type === 'toolResult')) return message;
    const parts = [...message.parts.flatMap(convertPart), ...extractToolResultFiles(message.parts)];
    const text = parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n\n');
    return { role: message.role === 'tool' ? 'user' : message.role, parts, text };
  });
}

/** Values are JSON-encoded, so that a tool's output cannot close its label and pass for the user's text. */
function convertPart(part: PromptPart): PromptPart[] {
  switch (part.type) {
    case 'toolCall':
      return [{ type: 'text', text: `[Called the tool ${formatCall(part)} with ${JSON.stringify(part.input)}]` }];
    case 'toolResult': {
      const label = `${part.isError ? 'Error' : 'Result'} of the tool ${formatCall(part)}, not from the user`;
      return [{ type: 'text', text: `[${label}: ${JSON.stringify(part.output)}]` }];
    }
    case 'reasoning':
      // Reasoning is signed for the tool call that followed it.
      return [];
    default:
      return [part];
  }
}

function formatCall({ id, name }: { id: string; name: string }): string {
  return `${JSON.stringify(name)} (call ${JSON.stringify(id)})`;
}
