import type { ToolCallPart, ToolResultPart } from 'chatfold';
import { Collapsible } from './Collapsible.js';
import { describeToolCall, getInputField, filterStrings } from './tools.js';

export function ToolUse({ call, result }: { call: ToolCallPart; result: ToolResultPart | undefined }) {
  const { name, input } = call;
  const description = describeToolCall(call);
  if (description === undefined) {
    const values = result ? [input, result.output] : [input];
    const texts = values.map((value) => (typeof value === 'string' ? value : JSON.stringify(value, null, 2)));
    return <Collapsible label={`Used ${name}`} text={texts.join('\n\n')} />;
  }
  if (name !== 'memory') return <p className="secondary-text">{description}</p>;
  const texts = filterStrings(getInputField(input, 'path'), getInputField(input, 'content'), result?.output);
  return <Collapsible label={description} text={texts.join('\n\n')} />;
}
