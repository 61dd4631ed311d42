import { ChatfoldError, type ImportReport } from 'chatfold';
import { importChats } from 'chatfold/import';
import { create } from 'zustand';
import { describeError, formatCount } from '../format.js';
import { withBackgroundSessions } from './background.js';
import { showNotice } from './notice.js';
import { replaceIdsWithTitles } from './import-report.js';
import { openDialog, useView } from './view.js';

export interface ImportResult {
  name: string;
  /** What was imported, even after an error. Absent for a rejected file in a multi-file import. */
  report?: ImportReport;
  error?: string;
  stopped?: boolean;
}

export interface ImportJob {
  name: string;
  files: File[];
  controller: AbortController;
}

interface ImportState {
  /** The first is running, and the others wait. */
  jobs: ImportJob[];
  fraction: number;
  results: ImportResult[];
}

const lockName = 'chatfold-app:import';

export const useImport = create<ImportState>(() => ({ jobs: [], fraction: 0, results: [] }));

/** Imports `files` as one job, since one file may contain the images of another's chats. */
export function importFiles(files: File[]) {
  if (!files[0]) return;
  const name = files.length > 1 ? formatCount(files.length, 'file') : files[0].name;
  const { jobs } = useImport.getState();
  useImport.setState({ jobs: [...jobs, { name, files, controller: new AbortController() }] });
  if (jobs.length === 0) void navigator.locks.request(lockName, { mode: 'shared' }, runImportJobs);
}

/** Runs `task` while blocking imports, which would undo it. Throws if any tab is importing. */
export async function runUnlessImporting(task: () => Promise<void>) {
  await navigator.locks.request(lockName, { ifAvailable: true }, async (lock) => {
    if (!lock) throw new Error('An import is running. Cancel it, or wait until it has ended.');
    await task();
  });
}

async function runImportJobs() {
  useImport.setState({ results: [] });
  for (let job; (job = useImport.getState().jobs[0]);) {
    const added = await splitOutRejectedFiles(await runImportJob(job), job.files);
    useImport.setState(({ jobs, results }) => ({ jobs: jobs.slice(1), fraction: 0, results: [...results, ...added] }));
  }
  if (useView.getState().dialog === 'data') return;
  showNotice('The import has ended.', {
    action: { label: 'See the report', run: async () => openDialog('data') },
    isPersistent: true,
  });
}

const emptyReport: ImportReport = { sessionIds: [], messages: 0, notes: 0, skipped: [] };

async function runImportJob({
  name,
  files,
  controller: { signal },
}: ImportJob): Promise<ImportResult & { report: ImportReport }> {
  const onProgress = (done: number, total: number) => useImport.setState({ fraction: total && done / total });
  try {
    return {
      name,
      report: await withBackgroundSessions((sessions) => importChats(sessions, files, { signal, onProgress })),
    };
  } catch (error) {
    const report = (error instanceof ChatfoldError && error.report) || emptyReport;
    return signal.aborted ? { name, report, stopped: true } : { name, report, error: describeError(error) };
  }
}

async function splitOutRejectedFiles(
  { report, ...result }: Awaited<ReturnType<typeof runImportJob>>,
  files: File[],
): Promise<ImportResult[]> {
  const isFile = ({ what }: { what: string }) => files.some(({ name }) => name === what);
  const unreported = report.skipped.filter(({ why }) => why !== result.error);
  return [
    {
      ...result,
      report: { ...report, skipped: await replaceIdsWithTitles(unreported.filter((item) => !isFile(item))) },
    },
    ...unreported.filter(isFile).map(({ what, why }) => ({ name: what, error: why })),
  ];
}
