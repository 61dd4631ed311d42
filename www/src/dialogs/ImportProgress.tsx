import { formatCount } from '../format.js';
import { useImport } from '../state/import.js';
import { Progress } from '../ui/Progress.js';

export function ImportProgress({ className = '' }: { className?: string }) {
  const { jobs, fraction } = useImport();
  const [running, ...waiting] = jobs;
  if (!running) return null;
  return (
    <div className={className}>
      <Progress label={`Importing ${running.name}`} fraction={fraction} onCancel={() => running.controller.abort()} />
      {waiting.length > 0 && (
        <small role="status">
          {formatCount(waiting.length, 'more import')} waiting: {waiting.map(({ name }) => name).join(', ')}
        </small>
      )}
    </div>
  );
}
