import type { ToolCallPart } from 'chatfold';

/** A tool's input comes from the model, and may have any shape. */
export const getInputField = (input: unknown, name: string) => (Object(input) as Record<string, unknown>)[name];
export const filterStrings = (...values: unknown[]) => values.filter((value) => typeof value === 'string');

/**
 * Describes a call of a built-in tool, whose raw input and result are full of ids. Returns undefined for other tools.
 */
export function describeToolCall({ name, input }: ToolCallPart) {
  switch (name) {
    case 'ask_user': {
      // The question stays visible, because its answer would otherwise have no context in the history.
      const questions = [getInputField(input, 'questions')].flat().map((question) => getInputField(question, 'text'));
      const questionText = filterStrings(...questions).join(' ');
      return questionText ? `Asked: ${questionText}` : 'Tried to ask a question';
    }
    case 'search_conversations':
      return `Searched your chats for “${filterStrings(getInputField(input, 'query'))}”`;
    case 'read_conversation':
      return 'Read an earlier chat';
    case 'memory':
      return 'Used its memory';
    default:
      return undefined;
  }
}
