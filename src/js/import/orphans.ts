// Links orphans: the turns whose parent id matches no message of the export.
// This runs after ids are derived, so that the id of a chat or a message never depends on an inferred link.
import type { ParsedTurn } from './turns.js';

/** Claude and LibreChat give a first message a nil UUID as its parent. */
const ROOT_PARENT_ID = /^(0{8}-0{4}-[04]000-[08]000-0{12})?$/;

/**
 * Returns the turns with each orphan as a child of the turn that was written before it, and each turn after its parent.
 * Orphans that have the same parent id become siblings.
 */
export function linkOrphans<T extends ParsedTurn>(turns: T[]): T[] {
  const isRoot = createRootPredicate(turns);
  if (turns.every((turn) => turn.parent !== null || isRoot(turn))) return turns;

  const byLinkId = new Map(turns.flatMap((turn) => (turn.linkId ? [[turn.linkId, turn]] : [])));
  const findParent = (turn: T) => (turn.parent === null ? byLinkId.get(turn.rootParentId) : turns[turn.parent]);
  const children = Map.groupBy(turns, findParent);
  /** The parent of each turn that is connected to a root. A parent is inserted before its children. */
  const parents = new Map<T, T | undefined>();
  function attachSubtree(top: T, topParent: T | undefined): void {
    const stack = [{ turn: top, parent: topParent }];
    for (let next = stack.pop(); next; next = stack.pop()) {
      const { turn, parent } = next;
      if (parents.has(turn)) continue;
      parents.set(turn, parent);
      for (const child of children.get(turn)?.toReversed() ?? []) stack.push({ turn: child, parent: turn });
    }
  }

  const orphanGroups = Map.groupBy(children.get(undefined) ?? [], ({ rootParentId }) => rootParentId);
  const firstSiblings = new Map<T, T | undefined>();
  let previous: T | undefined;
  for (const turn of sortByTime(turns)) {
    if (turn.parent === null && !findParent(turn)) {
      const firstSibling = firstSiblings.get(turn);
      if (isRoot(turn)) attachSubtree(turn, undefined);
      else attachSubtree(turn, firstSibling ? parents.get(firstSibling) : previous);
      const group = orphanGroups.get(turn.rootParentId) ?? [];
      orphanGroups.delete(turn.rootParentId);
      // A user message and a reply are never alternatives of each other.
      if (!hasBothRoles(group)) for (const sibling of group) firstSiblings.set(sibling, turn);
    }
    if (parents.has(turn)) previous = turn;
  }
  // Only the turns of a cycle remain.
  for (const turn of turns) attachSubtree(turn, previous);
  return toIndexedTurns(parents);
}

const hasBothRoles = (turns: ParsedTurn[]): boolean => turns.some(({ role }) => role !== turns[0]?.role);

/** If every message of both roles claims to be a first message, the export has no usable links. */
function createRootPredicate(turns: ParsedTurn[]): (turn: ParsedTurn) => boolean {
  const claimsRoot = (turn: ParsedTurn) => turn.parent === null && ROOT_PARENT_ID.test(turn.rootParentId);
  return turns.every(claimsRoot) && hasBothRoles(turns) ? () => false : claimsRoot;
}

function sortByTime<T extends ParsedTurn>(turns: T[]): T[] {
  if (turns.some(({ createdAt }) => createdAt === undefined)) return turns;
  return turns.toSorted((a, b) => (a.createdAt ?? 0) - (b.createdAt ?? 0));
}

/** Recomputes `parent` and `selected`. The active branch continues through the last child of its former leaf. */
function toIndexedTurns<T extends ParsedTurn>(parents: Map<T, T | undefined>): T[] {
  const turns = [...parents.keys()];
  const indexes = new Map<T | undefined, number>(turns.map((turn, index) => [turn, index]));
  const lastChildren = new Map(turns.map((turn) => [parents.get(turn), turn]));
  const formerLeaf = turns.findLast(({ selected }) => selected);
  const activeBranch = new Set<T>();
  for (let turn = formerLeaf; turn; turn = parents.get(turn)) activeBranch.add(turn);
  for (let turn = formerLeaf; turn; turn = lastChildren.get(turn)) activeBranch.add(turn);
  return turns.map((turn) => ({
    ...turn,
    parent: indexes.get(parents.get(turn)) ?? null,
    selected: activeBranch.has(turn),
  }));
}
