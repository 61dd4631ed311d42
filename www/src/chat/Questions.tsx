import type { Question } from 'chatfold';
import { useState } from 'react';
import { useChatActionProps } from '../state/busy.js';
import { getDraft, setDraft } from '../state/drafts.js';
import { runUserTurn } from '../state/turns.js';
import { useWorkspace } from '../state/workspace.js';

type SelectedOptions = ReadonlyMap<Question['id'], string>;

const formatAnswerLine = (question: Question, answer = '') => `${question.text} ${answer}`;

/**
 * Inserts the selected answers before the typed text, replacing earlier ones. If nothing is typed, the unanswered
 * questions follow.
 */
function mergeAnswersIntoDraft(draft: string, questions: Question[], choices: SelectedOptions) {
  const options = new Set(
    questions.flatMap((question) => question.options.map((option) => formatAnswerLine(question, option))),
  );
  const typed = draft.split('\n').filter((line) => !options.has(line));
  const chosen = questions
    .filter(({ id }) => choices.has(id))
    .map((question) => formatAnswerLine(question, choices.get(question.id)));
  const unanswered = questions.filter(({ id }) => !choices.has(id)).map((question) => formatAnswerLine(question));
  return [...chosen, ...(typed.join('').trim() ? typed : unanswered)].join('\n');
}

/**
 * One message answers all questions, and is sent once each has a selection. If any needs free text, it goes to the
 * composer instead.
 */
export function Questions({ questions }: { questions: Question[] }) {
  const { session } = useWorkspace();
  const [choices, setChoices] = useState<SelectedOptions>(new Map());
  const getActionProps = useChatActionProps();

  async function selectOption(question: Question, option: string) {
    const next = new Map(choices).set(question.id, option);
    setChoices(next);
    if (questions.some(({ id, options }) => options.length > 0 && !next.has(id))) return;
    if (next.size < questions.length) {
      return setDraft(session.id, { text: mergeAnswersIntoDraft(getDraft(session.id).text, questions, next) });
    }
    const text = questions.length === 1 ? option : mergeAnswersIntoDraft('', questions, next);
    await runUserTurn(session.id, (chat) => chat.send(text));
  }

  return (
    <div className="questions">
      {questions.map((question) => (
        <fieldset key={question.id}>
          <legend dir="auto">{question.text}</legend>
          {question.options.map((option, index) => (
            <button
              key={index}
              className="button"
              aria-pressed={choices.get(question.id) === option}
              {...getActionProps(() => selectOption(question, option))}
            >
              {option}
            </button>
          ))}
        </fieldset>
      ))}
    </div>
  );
}
