// All branches of a chat. A session lists only its active branch, and branches only within a turn, so this module reads
// an export and adds a branch by import. See docs/export-format.md.

import { ChatfoldError } from '../../../error.js';
import type { Message, Session, Sessions } from '../../../types/index.js';
import { hashStoredMessage } from './content-hash.js';

const STAMPS_PER_MILLISECOND = 1024;
const KEY_LIMIT = 2 ** 52;

export type MessageContent = Pick<Message, 'id' | 'role' | 'parts' | 'metadata'>;

interface MessageLine extends MessageContent {
  type: 'message' | 'deleted';
  /** An index into the chat's message lines. */
  parent: number | null;
  selected?: boolean;
  lineage?: { key?: number; added?: number; chosen?: number; isUnquoted?: boolean | undefined };
}

export class MessageTree {
  readonly #sessions: Sessions;
  readonly #session: Session;
  readonly #lines: { type: string }[];
  readonly #nodes: MessageLine[];
  /** The alternatives at each position, by the preceding message. A deleted message's children take its position. */
  readonly #children = new Map<MessageLine | undefined, MessageLine[]>();
  readonly #parents = new Map<MessageLine, MessageLine | undefined>();
  readonly #nodesById: Map<string, MessageLine[]>;

  static async load(sessions: Sessions, session: Session): Promise<MessageTree> {
    const file = await sessions.export({ sessionIds: [session.id] });
    const lines = (await file.text()).trimEnd().split('\n');
    return new MessageTree(
      sessions,
      session,
      lines.map((line) => JSON.parse(line) as { type: string }),
    );
  }

  private constructor(sessions: Sessions, session: Session, lines: { type: string }[]) {
    this.#sessions = sessions;
    this.#session = session;
    this.#lines = lines;
    this.#nodes = lines.filter((line): line is MessageLine => line.type === 'message' || line.type === 'deleted');
    this.#nodesById = Map.groupBy(this.#nodes, ({ id }) => id);
    for (const node of this.#nodes) this.#link(node);
  }

  isDeleted(id: string): boolean {
    return this.#nodesById.get(id)?.some(({ type }) => type === 'deleted') ?? false;
  }

  /** Returns the content hashes of the message `id` on all branches. */
  listHashes(id: string): string[] {
    return (this.#nodesById.get(id) ?? []).filter(({ type }) => type === 'message').map(hashStoredMessage);
  }

  /** Activates the branch that best matches a list. Returns true if that was not the active one. */
  async activateBestMatch(hashesById: Map<string, string>): Promise<boolean> {
    // A matching id outweighs any number of messages that the list lacks.
    const idScore = this.#nodes.length;
    const activeNodes = new Set(this.#listActiveNodes());
    const scores = new Map<MessageLine | undefined, number>();
    let best: MessageLine | undefined;
    let bestScore = 0;
    for (const [node, parent] of this.#parents) {
      const hash = hashesById.get(node.id);
      const ownScore = hash === undefined ? -1 : idScore * (hash === hashStoredMessage(node) ? 2 : 1);
      const score = (scores.get(parent) ?? 0) + ownScore;
      scores.set(node, score);
      if (score > bestScore || (score === bestScore && activeNodes.has(node))) {
        best = node;
        bestScore = score;
      }
    }
    if (!best || activeNodes.has(best)) return false;
    await this.#activate(best, activeNodes);
    return true;
  }

  /**
   * Atomically stores `items` as a new active branch that replaces the message `displacedId` and all later ones.
   * A string is the id of an active message to copy.
   */
  async addBranch(displacedId: string, items: (string | MessageContent)[]): Promise<void> {
    const activeNodes = this.#listActiveNodes();
    const activeById = new Map(activeNodes.map((node) => [node.id, node]));
    const getActiveNode = (id: string): MessageLine => {
      const node = activeById.get(id);
      if (node) return node;
      throw new ChatfoldError('conflict', `The message "${id}" left the active branch during the request.`);
    };
    const added = this.#createStamp();
    const newNodes = items.map((item, index): MessageLine => {
      const source: MessageContent & Partial<MessageLine> =
        typeof item === 'string' ? getActiveNode(item) : Object.assign({ createdAt: Date.now() }, item);
      return {
        ...source,
        type: 'message',
        parent: index === 0 ? getActiveNode(displacedId).parent : this.#nodes.length + index - 1,
        selected: false,
        lineage: { key: Math.floor(Math.random() * KEY_LIMIT), added, isUnquoted: source.lineage?.isUnquoted },
      };
    });
    const endIndex = this.#lines.findIndex(({ type }) => type === 'sessionEnd');
    const file = [...this.#lines.slice(0, endIndex), ...newNodes, ...this.#lines.slice(endIndex)];
    await this.#sessions.import(
      new ReadableStream({
        start(controller) {
          controller.enqueue(file);
          controller.close();
        },
      }),
    );
    // An import does not activate a branch that has no user message.
    for (const head of newNodes.slice(0, 1)) {
      this.#link(head);
      await this.#activate(head, new Set(activeNodes));
    }
  }

  #link(node: MessageLine): void {
    if (node.type === 'deleted') return;
    let parent = this.#nodes[node.parent ?? -1];
    while (parent?.type === 'deleted') parent = this.#nodes[parent.parent ?? -1];
    this.#parents.set(node, parent);
    this.#children.set(parent, [...(this.#children.get(parent) ?? []), node]);
  }

  #listActiveNodes(): MessageLine[] {
    const activeNodes: MessageLine[] = [];
    for (;;) {
      const alternatives = this.#children.get(activeNodes.at(-1)) ?? [];
      const next = alternatives.find(({ selected }) => selected) ?? alternatives.at(-1);
      if (!next) return activeNodes;
      activeNodes.push(next);
    }
  }

  async #activate(target: MessageLine, activeNodes: Set<MessageLine>): Promise<void> {
    const inactiveAncestors: MessageLine[] = [];
    for (let node: MessageLine | undefined = target; node && !activeNodes.has(node); node = this.#parents.get(node))
      inactiveAncestors.push(node);
    for (const node of inactiveAncestors.reverse()) {
      const alternatives = this.#children.get(this.#parents.get(node)) ?? [];
      if (alternatives.length < 2) continue;
      // `switchBranch` takes the id of the active alternative. The id of another one may occur later on its branch.
      const candidates = await Promise.all(alternatives.map(({ id }) => this.#session.getMessage(id)));
      const [active] = candidates.filter((message) => message !== null).sort((a, b) => a.sequence - b.sequence);
      await this.#session.switchBranch((active ?? node).id, alternatives.indexOf(node));
    }
  }

  /** Returns a stamp after all those that decide the active branch. */
  #createStamp(): number {
    return this.#nodes.reduce(
      (stamp, { lineage }) => Math.max(stamp, (lineage?.added ?? 0) + 1, (lineage?.chosen ?? 0) + 1),
      Date.now() * STAMPS_PER_MILLISECOND,
    );
  }
}
