import assert from 'node:assert/strict';
import { test } from 'node:test';
import { anthropicClient } from 'chatfold/anthropic';
import { openAiClient } from 'chatfold/openai';
import ts from 'typescript';
import { fromRoot } from '../../../scripts/lib/project.js';
import { anthropic, openAi } from './streams.js';
import { captureRequestBody, chatRequest, fullRequest, screenshotRequest } from './support.js';

/** Type-checks `source` as a module in this directory. `paths` can map a package to another version. */
function getTypeErrors(source, paths) {
  const file = fromRoot('tests', 'node', 'adapters', 'checked.ts');
  const options = { strict: true, skipLibCheck: true, types: [], paths, module: ts.ModuleKind.NodeNext };
  const host = ts.createCompilerHost(options);
  host.readFile = (name) => (ts.sys.resolvePath(name) === file ? source : ts.sys.readFile(name));
  const diagnostics = ts.getPreEmitDiagnostics(ts.createProgram([file], options, host));
  return diagnostics.map((diagnostic) => ts.formatDiagnostic(diagnostic, host));
}

test("the requests that are sent fit the official packages' types", async () => {
  const thinking = structuredClone(fullRequest.messages);
  const signedData = [{ signature: 's' }, { redactedData: 'r' }];
  thinking[1].parts.unshift(
    ...signedData.map((seal) => ({ type: 'reasoning', text: '', providerData: { anthropic: seal } })),
  );
  const requests = [chatRequest(), fullRequest, screenshotRequest, { ...fullRequest, system: '', messages: thinking }];
  const bodies = async (createClient, response, options = {}) =>
    JSON.stringify(
      await Promise.all(requests.map((request) => captureRequestBody(createClient, options, request, response))),
    );

  assert.deepEqual(
    getTypeErrors(`
    import type { ChatCompletionCreateParamsStreaming as OpenAi } from 'openai/resources/chat/completions';
    import type { MessageCreateParamsStreaming as Anthropic } from '@anthropic-ai/sdk/resources/messages';
    ${await bodies(openAiClient, openAi.textReply('ok'))} satisfies OpenAi[];
    ${await bodies(openAiClient, openAi.textReply('ok'), { body: { max_completion_tokens: 9 } })} satisfies OpenAi[];
    ${await bodies(anthropicClient, anthropic.textReply('ok'))} satisfies Anthropic[];
    // @ts-expect-error The packages' types are really in force.
    [{ model: 'm', messages: [], stream: true, unknown: 1 }] satisfies OpenAi[];
    // @ts-expect-error Likewise.
    [{ model: 'm', messages: [], stream: true }] satisfies Anthropic[];
  `),
    [],
  );
});

test('chatfold/ai-sdk fits the types of AI SDK 6', () => {
  assert.deepEqual(
    getTypeErrors(
      `
    import { type ChatInit, type LanguageModel, type UIMessage } from 'ai';
    // @ts-expect-error Only AI SDK 7 exports this type.
    import type { Instructions } from 'ai';
    import { aiSdkClient, type ChatfoldDataTypes, chatfoldTransport, toUIMessages } from 'chatfold/ai-sdk';
    declare const model: LanguageModel, sessions: Awaited<Parameters<typeof chatfoldTransport>[0]>;
    aiSdkClient(model, { contextWindow: 4000, temperature: 0, providerOptions: { openai: { store: false } } });
    export const init: ChatInit<UIMessage<unknown, ChatfoldDataTypes>> = {
      transport: chatfoldTransport(sessions),
      messages: toUIMessages([]),
      onData: (part) => part.type === 'data-context' && part.data.currentTokens.toFixed(),
    };
  `,
      { ai: [fromRoot('node_modules', 'ai-6', 'dist', 'index.d.ts')] },
    ),
    [],
  );
});
