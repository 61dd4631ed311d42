// Expands the template blocks of component markup. It runs no code: it reads only literals and paths into them.
import { asObject, tryParseJson, type JsonObject } from '../../coerce.js';
import { findClosingBracket, type MarkupElement, type MarkupNode, STRING_LITERAL } from './component-parser.js';

/** An element with evaluated attributes, and no template blocks among its children. */
export interface Component extends Pick<MarkupElement, 'name' | 'source' | 'isMidLine'> {
  attributes: JsonObject;
  children: ComponentNode[];
}

export type ComponentNode = string | Component;

type Scope = ReadonlyMap<string, unknown>;

/** Nested loops multiply their content. */
const MAX_LOOP_ITERATIONS = 2000;
const LITERAL_TOKEN = new RegExp(`(${STRING_LITERAL.source})|([\\p{L}_$][\\p{L}\\d_$]*)(\\s*:)?|,(?=\\s*[\\]}])`, 'gu');
const DECLARATION = /\b(?:const|let)\s+\[?(\w+)(?:,\s*\w+\])?\s*=\s*(?:DIL\.useState\()?/g;
const PRIMITIVE_LITERAL = new RegExp(`^(?:${STRING_LITERAL.source}|-?[\\d.]+|true|false)(?=[ \\t]*(?:[;)\\r\\n]|$))`);

export class TemplateExpander {
  /** Whether the result lacks content that only running the reply's code would give. */
  isIncomplete = false;
  readonly #variables = new Map<string, unknown>();
  #hasScript = false;
  #iterationCount = 0;

  expandNodes(nodes: MarkupNode[], scope: Scope = new Map()): ComponentNode[] {
    return nodes.flatMap((node) => (typeof node === 'string' ? [node] : this.#expandElement(node, scope)));
  }

  #expandElement(element: MarkupElement, scope: Scope): ComponentNode[] {
    const { name, attributes, children, source } = element;
    const { expression = '' } = attributes;
    switch (name) {
      case '@body':
      case '@module':
        this.#declareVariables(expression);
        return [];
      case '#each':
        return this.#expandLoop(expression, children, scope);
      // Every branch is kept, because a reader could reach each of them through the controls.
      case '#if':
        return this.expandNodes(children, scope);
      case ':else':
        return ['\n'];
      case '{}': {
        // Braces around a bare number are more likely LaTeX.
        const value = /^[\d.-]+$/.test(expression) ? undefined : this.#evaluate(expression, scope);
        if (typeof value === 'string' || typeof value === 'number') return [String(value)];
        this.isIncomplete ||= this.#hasScript || scope.size > 0;
        return [source];
      }
    }
    const values = Object.entries(attributes).map(([key, value]) => [key, this.#evaluate(value, scope)] as const);
    this.isIncomplete ||= values.some(([key, value]) => value === undefined && !/^on[A-Z]/.test(key));
    return [{ ...element, attributes: Object.fromEntries(values), children: this.expandNodes(children, scope) }];
  }

  #expandLoop(header: string, body: MarkupNode[], scope: Scope): ComponentNode[] {
    const [, listSource = '', itemName = '', indexName = ''] =
      /^([^]*)\sas\s+(\w+)(?:\s*,\s*(\w+))?/.exec(header) ?? [];
    const items = this.#evaluate(listSource, scope);
    if (!Array.isArray(items) || this.#iterationCount + items.length > MAX_LOOP_ITERATIONS) {
      this.isIncomplete = true;
      return this.expandNodes(body, scope);
    }
    this.#iterationCount += items.length;
    return items.flatMap((item, index) =>
      this.expandNodes(body, new Map(scope).set(itemName, item).set(indexName, index)),
    );
  }

  #declareVariables(script: string): void {
    this.#hasScript = true;
    for (const { 0: declaration, 1: name = '', index } of script.matchAll(DECLARATION)) {
      const rest = script.slice(index + declaration.length);
      const literal = /^[[{]/.test(rest)
        ? rest.slice(0, findClosingBracket(rest, 0))
        : PRIMITIVE_LITERAL.exec(rest)?.[0];
      // A method call after the literal would change its value.
      if (literal && !/^\s*\./.test(rest.slice(literal.length))) this.#variables.set(name, parseLiteral(literal));
    }
  }

  /** Evaluates a literal, a path such as `rows[0].name`, or a path plus an integer. Returns undefined for other code. */
  #evaluate(expression: string, scope: Scope): unknown {
    const [, name = '', path = '', addend] =
      /^(\w+)((?:\.\w+|\[\d+\])*)(?:\s*\+\s*(\d+))?$/.exec(expression.trim()) ?? [];
    let value = (name && scope.has(name) ? scope : this.#variables).get(name);
    if (value === undefined) return parseLiteral(expression);
    for (const key of path.match(/\w+/g) ?? [])
      value = Array.isArray(value) ? value[Number(key)] : asObject(value)[key];
    if (addend === undefined) return value;
    return typeof value === 'number' ? value + Number(addend) : undefined;
  }
}

/** Parses a JavaScript literal by rewriting it as JSON. Returns undefined for any other expression. */
function parseLiteral(source: string): unknown {
  const json = source.replace(LITERAL_TOKEN, (_, string?: string, identifier = '', colon?: string) => {
    if (string) return toJsonString(string);
    return colon ? `"${identifier}":` : identifier;
  });
  const value = tryParseJson(json);
  return value === json ? undefined : value;
}

function toJsonString(literal: string): string {
  if (literal.startsWith('"') || (literal.startsWith('`') && literal.includes('${'))) return literal;
  const body = literal.slice(1, -1).replace(/\\['`]|\\[^]|["\p{Cc}]/gu, (token) => {
    if (token.length === 1) return JSON.stringify(token).slice(1, -1);
    return /['`]/.test(token) ? token.slice(1) : token;
  });
  return `"${body}"`;
}
