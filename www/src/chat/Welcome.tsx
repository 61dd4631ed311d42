import { BookOpen, Cpu } from 'lucide-react';
import { DownloadButton, InstallStatus } from '../dialogs/InstallStatus.js';
import { useModel } from '../model/selected-model.js';
import { defaultModel } from '../model/installed-models.js';
import { loadSampleChat } from '../sample/load.js';
import { reportIfRejected } from '../state/notice.js';
import { openDialog } from '../state/view.js';
import { useWorkspace } from '../state/workspace.js';

export function Welcome() {
  const { sessions } = useWorkspace();
  const model = useModel((state) => state.model);
  const sampleButton = (
    <button className="button" onClick={() => reportIfRejected(loadSampleChat(sessions))}>
      Open the sample chat
    </button>
  );

  if (model) {
    return (
      <div className="welcome column">
        <h2>What is on your mind?</h2>
        <p>Talk for as long as you like. When the window fills, older messages fold into a summary.</p>
        <div>{sampleButton}</div>
      </div>
    );
  }

  return (
    <div className="welcome column">
      <h2>A chat that never gets too long</h2>
      <p>
        When the model’s window fills, older messages fold into a summary. Every one of them stays on this device, to
        read and to search.
      </p>
      <div className="cards">
        <section className="card">
          <h3>
            <Cpu /> Chat privately
          </h3>
          <p>{defaultModel.name} runs in this browser, with no key and no server. It works offline.</p>
          <DownloadButton />
          <InstallStatus />
        </section>
        <section className="card">
          <h3>
            <BookOpen /> See it fold
          </h3>
          <p>A made-up chat has almost filled its window. Compact it, with no download.</p>
          {sampleButton}
        </section>
      </div>
      <button className="link-button" onClick={() => openDialog('model')}>
        Use a GGUF file, a server or an API key
      </button>
    </div>
  );
}
