// Each code sample of the manual is type-checked as a module of its own, against the built declarations.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { test } from 'node:test';
import ts from 'typescript';
import { fromRoot, root } from '../../scripts/lib/project.js';
import { readTsConfig } from '../../scripts/lib/typescript.js';
import { readCodeSamples } from '../support/samples.js';

const extensions = { js: 'js', javascript: 'js', jsx: 'jsx', ts: 'ts', typescript: 'ts', tsx: 'tsx' };
const ambientDeclarations = `
  declare const session: import('chatfold').Session;
  declare const sessions: import('chatfold').Sessions;
  declare const client: import('chatfold').ChatClient;`;

const { options } = readTsConfig('tsconfig.base.json', {
  module: ts.ModuleKind.ESNext,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  moduleDetection: ts.ModuleDetectionKind.Force,
  jsx: ts.JsxEmit.ReactJSX,
  types: ['node', 'vite/client'],
  allowJs: true,
  checkJs: true,
  noUncheckedIndexedAccess: false,
});
/** "Implicitly has an 'any' type", of a parameter, a destructured one and a rest one: JavaScript has no annotations. */
const implicitAnyCodes = [7006, 7031, 7019];

/** One service checks the samples in turn, so that the libraries' declarations are parsed only once. */
let virtualFiles = new Map();
const service = ts.createLanguageService({
  ...ts.sys,
  useCaseSensitiveFileNames: () => ts.sys.useCaseSensitiveFileNames,
  getCompilationSettings: () => options,
  getDefaultLibFileName: ts.getDefaultLibFilePath,
  getScriptFileNames: () => [...virtualFiles.keys()],
  getScriptVersion: (name) => virtualFiles.get(resolve(name)) ?? '',
  getScriptSnapshot(name) {
    const text = virtualFiles.get(resolve(name)) ?? ts.sys.readFile(name);
    return text === undefined ? undefined : ts.ScriptSnapshot.fromString(text);
  },
});

function getDiagnostics({ path, line, declarations, language, code }) {
  const extension = extensions[language];
  virtualFiles = new Map([
    [fromRoot(`docs/sample.${extension}`), code],
    [fromRoot('docs/declarations.d.ts'), `${ambientDeclarations}\n${declarations}`],
  ]);
  return [...virtualFiles.keys()]
    .flatMap((name) => [...service.getSyntacticDiagnostics(name), ...service.getSemanticDiagnostics(name)])
    .filter((diagnostic) => extension.startsWith('ts') || !implicitAnyCodes.includes(diagnostic.code))
    .map(({ file, start, messageText }) => {
      const offset = file.isDeclarationFile ? -2 : file.getLineAndCharacterOfPosition(start).line;
      return `${path}:${line + offset}: ${ts.flattenDiagnosticMessageText(messageText, '\n')}`;
    });
}

const docs = readdirSync(fromRoot('docs'), { recursive: true }).map((name) => join('docs', name));

for (const path of [...readdirSync(root), ...docs].filter((name) => name.endsWith('.md'))) {
  const samples = readCodeSamples(path).filter((sample) => Object.hasOwn(extensions, sample.language));
  if (samples.length > 0) {
    test(`the samples of ${path} type-check`, () => assert.equal(samples.flatMap(getDiagnostics).join('\n'), ''));
  }
}

test('an invalid sample is detected, in JavaScript too', () => {
  for (const language of ['js', 'ts']) {
    for (const code of ['await session.send(5);', "import { open } from 'chatfold';", 'undeclared();']) {
      assert.equal(getDiagnostics({ path: 'x.md', line: 1, declarations: '', language, code }).length, 1, code);
    }
  }
});
