import type { TextChange, DocumentEditParser } from '../document-edits.js';
import { asObject, findNonBlank, asString } from '../coerce.js';

/** An artifact's key is its `id`, and a created file's key is its `path`. */
export const parseArtifactEdit: DocumentEditParser = ({ name: tool, input }, documents) => {
  const { id, path, title, type, content, file_text, old_str, new_str } = asObject(input);
  const key = findNonBlank(id, path);
  if (!['artifacts', 'create_file', 'str_replace', 'str_replace_editor', 'str_replace_based_edit_tool'].includes(tool))
    return undefined;
  if (asString(old_str)) return { key, changes: [createReplacement(asString(old_str), asString(new_str))] };
  const fullText = findNonBlank(content, file_text);
  if (!fullText) return undefined;
  const previous = documents.get(key);
  const name = findNonBlank(title, previous?.name, key.replace(/^.*\//, ''), 'Artifact');
  // HTML and SVG are stored as plain text, so that opening the file runs no script.
  const isMarkdown = type === 'text/markdown' || name.endsWith('.md');
  return {
    key,
    document: { name, mediaType: isMarkdown ? 'text/markdown' : (previous?.mediaType ?? 'text/plain'), text: fullText },
  };
};

const createReplacement = (oldText: string, replacement: string): TextChange => ({
  replacement,
  apply: (document) => (document.includes(oldText) ? document.replace(oldText, () => replacement) : undefined),
});
