// Converts the source app's tree of steps to a tree of turns. No function recurses, because a chat's depth equals its
// length.
import type { ParsedChat, TurnStep } from './chat.js';
import { pairToolCalls, removeMissingFiles, filterUserParts } from './parts.js';

export interface ParsedTurn extends Omit<TurnStep, 'parent' | 'rank'> {
  /** The index of an earlier turn, or null for a root. */
  parent: number | null;
  /** If `parent` is null, the parent id that the export gives, or ''. */
  rootParentId: string;
  selected: boolean;
}

interface StepNode {
  step: TurnStep;
  parent: StepNode | undefined;
  children: StepNode[];
  /** Whether this step belongs to the same turn as its parent. */
  continuesTurn: boolean;
  /** The parent id that the export gives the top of this node's tree, or ''. */
  rootParentId: string;
}

const createNode = (step: TurnStep): StepNode => ({
  step,
  parent: undefined,
  children: [],
  continuesTurn: false,
  rootParentId: '',
});

/** Returns the turns in depth-first order. Steps before a fork within a turn are copied into each alternative. */
export function buildTurns(chat: ParsedChat): Iterable<ParsedTurn> {
  const { root, activeNode } = pruneEmptySteps(buildStepTree(chat.steps), chat);
  const activeBranch = getBranchThrough(activeNode);
  return { [Symbol.iterator]: () => traverseTurns(root, activeBranch) };
}

function* traverseTurns(root: StepNode, activeBranch: Set<StepNode>): Generator<ParsedTurn, void> {
  const stack = root.children.map((node) => ({ node, parent: null as number | null })).reverse();
  let turnCount = 0;
  for (let next = stack.pop(); next; next = stack.pop()) {
    const { node, parent } = next;
    const endsTurn = node.children.length === 0 || node.children.some((child) => !child.continuesTurn);
    const turnIndex = endsTurn ? turnCount++ : null;
    if (endsTurn) {
      const selected =
        activeBranch.has(node) && !node.children.some((child) => child.continuesTurn && activeBranch.has(child));
      yield { ...mergeTurnSteps(node), parent, rootParentId: node.rootParentId, selected };
    }
    for (const child of node.children.toReversed()) {
      stack.push({ node: child, parent: child.continuesTurn ? parent : turnIndex });
    }
  }
}

/** Links the steps and returns the roots, which include each step with a missing parent and one step of each cycle. */
function buildStepTree(steps: TurnStep[]): StepNode[] {
  const nodes = steps.map(createNode);
  const byId = new Map(nodes.toReversed().map((node) => [node.step.id, node]));
  nodes.forEach((node, index) => {
    const { id, parent } = node.step;
    node.parent = parent === undefined ? nodes[index - 1] : parent === '' ? undefined : byId.get(parent);
    byId.set(id, node);
  });

  const reachedFrom = new Map<StepNode, StepNode>();
  for (const start of nodes) {
    let node: StepNode | undefined = start;
    for (; node && !reachedFrom.has(node); node = node.parent) reachedFrom.set(node, start);
    if (node && reachedFrom.get(node) === start) node.parent = undefined;
  }

  const roots: StepNode[] = [];
  for (const node of nodes) (node.parent?.children ?? roots).push(node);
  return roots;
}

function sortSiblings(siblings: StepNode[]): StepNode[] {
  const key = (['rank', 'createdAt'] as const).find((name) => siblings.every(({ step }) => step[name] !== undefined));
  return key ? siblings.toSorted((a, b) => (a.step[key] ?? 0) - (b.step[key] ?? 0)) : siblings;
}

/** Returns a copy of the tree without empty steps, whose children move up to the nearest non-empty ancestor. */
function pruneEmptySteps(roots: StepNode[], chat: ParsedChat): { root: StepNode; activeNode: StepNode } {
  const root = createNode({ id: '', role: null, parts: [] });
  let activeNode = root;
  const stack = sortSiblings(roots)
    .map((source) => ({ source, parent: root, inTurn: false, rootParentId: source.step.parent ?? '' }))
    .reverse();
  for (let next = stack.pop(); next; next = stack.pop()) {
    const { step, children } = next.source;
    const { rootParentId } = next;
    let { parent, inTurn } = next;
    const parts = removeMissingFiles(step.role === 'user' ? filterUserParts(step.parts, chat) : step.parts, chat);
    if (step.role && parts.length > 0) {
      const node = createNode({ ...step, parts, createdAt: step.createdAt ?? parent.step.createdAt });
      node.parent = parent;
      node.rootParentId = rootParentId;
      node.continuesTurn = inTurn && step.role === 'assistant';
      parent.children.push(node);
      parent = node;
      inTurn = chat.splitsTurns && step.role === 'assistant';
    } else if (step.role) {
      chat.addSkipped(`empty ${step.role} message`, 'It has no content that chatfold can keep.');
      inTurn &&= step.role === 'assistant';
    }
    if (chat.activeStepId && (step.id || step.linkId) === chat.activeStepId) activeNode = parent;
    for (const source of sortSiblings(children).toReversed()) stack.push({ source, parent, inTurn, rootParentId });
  }
  return { root, activeNode };
}

/** Returns the node, its ancestors, and its descendants along the last child of each. */
function getBranchThrough(activeNode: StepNode): Set<StepNode> {
  const activeBranch = new Set<StepNode>();
  for (let node: StepNode | undefined = activeNode; node; node = node.parent) activeBranch.add(node);
  for (let node = activeNode.children.at(-1); node; node = node.children.at(-1)) activeBranch.add(node);
  return activeBranch;
}

function mergeTurnSteps(lastNode: StepNode): TurnStep {
  const steps = [lastNode.step];
  for (let node = lastNode; node.continuesTurn && node.parent; node = node.parent) steps.push(node.parent.step);
  steps.reverse();
  return {
    ...lastNode.step,
    parts: pairToolCalls(steps.flatMap((step) => step.parts)),
    createdAt: steps[0]?.createdAt,
    metadata: steps.findLast((step) => step.metadata)?.metadata,
    model: steps.findLast((step) => step.model)?.model,
  };
}
