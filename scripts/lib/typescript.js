import ts from 'typescript';
import { fromRoot, readJson, root } from './project.js';

export const readTsConfig = (name, overrides) =>
  ts.parseJsonConfigFileContent(readJson(fromRoot(name)), ts.sys, root, overrides);

export const formatDiagnostics = (diagnostics) =>
  ts.formatDiagnostics(diagnostics, {
    getCanonicalFileName: (name) => name,
    getCurrentDirectory: () => root,
    getNewLine: () => '\n',
  });
