import type { Part } from '../../types/index.js';
import type { ParsedChat, ChatFormat, TurnStep } from '../chat.js';
import { formatCitation, toFileParts, pagesToSourceParts, toReasoningParts, toTextParts } from '../parts.js';
import { asObject, findNonBlank, asId, asArray, asString, type JsonObject } from '../coerce.js';
import { toModelFields, indexSiblingRanks } from './shared.js';

/** `mapping` is a tree like ChatGPT's, but a message is a list of fragments and has no author. */
export const deepSeekFormat: ChatFormat = {
  name: 'deepseek',
  matches: (value) =>
    Object.values(asObject(value.mapping)).some((node) => Array.isArray(asObject(asObject(node).message).fragments)),
  parse(value, chat) {
    chat.id = asId(value.id);
    chat.title = asString(value.title);
    chat.createdAt = chat.readDate(value.inserted_at);
    chat.updatedAt = chat.readDate(value.updated_at);
    const nodes = Object.entries(asObject(value.mapping)).map(([key, node]) => [asId(key), asObject(node)] as const);
    const ranks = indexSiblingRanks(nodes.map(([, node]) => node.children));
    for (const [key, node] of nodes) {
      chat.steps.push({
        id: key,
        parent: asId(node.parent),
        rank: ranks.get(key),
        ...parseStep(asObject(node.message), chat),
      });
    }
    // The export does not record the active branch. Ids increase over time, so the highest is the newest message.
    chat.activeStepId = chat.steps.reduce((newest, step) => (Number(step.id) > Number(newest) ? step.id : newest), '');
  },
};

function parseStep(message: JsonObject, chat: ParsedChat): Omit<TurnStep, 'id'> {
  if (!Array.isArray(message.fragments)) return { role: null, parts: [] };
  const fragments = message.fragments.map(asObject);
  const isUser =
    fragments.some(({ type }) => type === 'REQUEST' || type === 'FILE') || asArray(message.files).length > 0;

  const parseFragment = (fragment: JsonObject): Part[] => {
    const { type, content, files, results, result } = fragment;
    if (type === 'REQUEST') return toTextParts(content);
    if (type === 'RESPONSE' || type === 'TEMPLATE_RESPONSE')
      return toTextParts(replaceCitations(fragment, fragments, chat));
    if (type === 'THINK') return toReasoningParts(content);
    const parts = [...parseFiles(files), ...pagesToSourceParts(results ?? (result && [result]))];
    if (findNonBlank(content) && type !== 'SEARCH')
      chat.addSkipped(`"${asString(type)}" fragment: ${asString(content)}`, 'This part type is not supported.');
    return parts;
  };
  return {
    role: isUser ? 'user' : 'assistant',
    parts: [...parseFiles(message.files), ...fragments.flatMap(parseFragment)],
    createdAt: chat.readDate(message.inserted_at),
    ...(!isUser && toModelFields(message.model)),
  };
}

const MARKER = / ?\[!?(citation|reference):(\d+)\]/g;

/**
 * `[citation:N]` is a search result's `cite_index`. `[reference:N]` is an index into `references`, which an export may
 * omit.
 */
function replaceCitations({ content, references }: JsonObject, fragments: JsonObject[], chat: ParsedChat): string {
  if (!fragments.some(({ type }) => /SEARCH|OPEN|LINK/.test(asString(type)))) return asString(content);
  const results = fragments.flatMap((fragment) => asArray(fragment.results)).map(asObject);
  const findSearchResults = (number: string) => results.filter((page) => asId(page.cite_index) === number);
  const findOpenedPages = (number: string) => {
    const target = asId(asObject(asArray(references)[Number(number)]).id);
    return fragments.filter((fragment) => target && asId(fragment.id) === target).map(({ result }) => asObject(result));
  };
  return asString(content).replace(MARKER, (_, kind: string, number: string) => {
    const [page = {}, ...others] = kind === 'citation' ? findSearchResults(number) : findOpenedPages(number);
    const link = others.every(({ url }) => url === page.url) ? formatCitation(page) : '';
    if (!link) chat.addSkipped('citation', 'The export does not say which page DeepSeek showed for it.');
    return link;
  });
}

const parseFiles = (files: unknown): Part[] =>
  asArray(files).flatMap((file) => toFileParts('', '', findNonBlank(asObject(file).file_name, asObject(file).name)));
