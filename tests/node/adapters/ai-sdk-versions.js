import { bundleScript } from '../../support/server.js';

/** The esbuild aliases that resolve the AI SDK's packages to each supported version. */
export const aiSdkVersions = {
  6: { ai: 'ai-6', '@ai-sdk/react': 'ai-6-react', '@ai-sdk/openai-compatible': 'ai-6-openai-compatible' },
  7: { ai: 'ai' },
};

/** Imports a module's source, bound to one version. */
export async function importWithAiSdk(version, source) {
  const code = await bundleScript({ source, alias: aiSdkVersions[version] });
  const namedCode = `${code}\n//# sourceURL=ai-sdk-${version}.js`;
  return import(`data:text/javascript;base64,${Buffer.from(namedCode).toString('base64')}`);
}

/** chatfold/ai-sdk, a chat route, and `Chat`, the class behind `useChat`. */
export const loadAiSdk = (version) =>
  importWithAiSdk(
    version,
    `
    export * from 'chatfold/ai-sdk';
    export * from './tests/support/chat-route.js';
    export { Chat } from '@ai-sdk/react';
    export {
      APICallError, DefaultChatTransport, DownloadError, UnsupportedFunctionalityError,
      lastAssistantMessageIsCompleteWithApprovalResponses, lastAssistantMessageIsCompleteWithToolCalls,
    } from 'ai';`,
  );
