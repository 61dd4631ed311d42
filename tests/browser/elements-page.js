import { openSessions } from '/dist/index.js';

const [meter, button] = document.querySelectorAll('chatfold-meter, chatfold-compact-button');

/** Configures the scripted client and compactor. A call blocks while `blockedPurpose` is its purpose. */
const model = { inputTokens: null, summary: 'They talked about the harbour.', blockedPurpose: null, waiting: [] };

async function waitIfBlocked(kind) {
  if (model.blockedPurpose === kind) await new Promise((resolve) => model.waiting.push(resolve));
}

async function* client({ purpose }) {
  await waitIfBlocked(purpose);
  yield 'Noted.';
  if (model.inputTokens) yield { type: 'usage', inputTokens: model.inputTokens, outputTokens: 0 };
}

async function compactor() {
  await waitIfBlocked('summary');
  if (model.summary === null) throw new Error('The summarizer is down');
  return model.summary;
}

globalThis.app = {
  meter,
  button,
  model,
  violations: [],

  /** Starts a session that holds `turns` exchanges, and gives it to both elements. */
  async start({ turns = 0, options, ...settings } = {}) {
    this.sessions = await openSessions({ storage: 'memory', client, compactor, ...options });
    this.session = await this.sessions.start({ contextWindow: 4000, ...settings });
    const content = 'The tide tables for the harbour are posted every week. '.repeat(6);
    const exchange = [
      { role: 'user', content },
      { role: 'assistant', content },
    ];
    if (turns > 0) await this.session.append(Array.from({ length: turns }, () => exchange).flat());
    this.session.on('contextCompacted', (compaction) => (this.compaction = compaction));
    meter.session = button.session = this.session;
  },

  /** Runs a turn after which the model reports this many tokens. */
  async report(inputTokens) {
    model.inputTokens = inputTokens;
    await this.session.send('Go on.');
  },

  release() {
    model.blockedPurpose = null;
    for (const resolve of model.waiting.splice(0)) resolve();
  },
};

addEventListener('securitypolicyviolation', (event) => globalThis.app.violations.push(event.violatedDirective));
