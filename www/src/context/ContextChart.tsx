import type { Message, Snapshot } from 'chatfold';
import { formatCount, formatNumber } from '../format.js';

const width = 300;
const height = 110;
const maxPoints = 200;

/** Returns a point for each of the newest messages that have a token count, oldest first. */
function getChartPoints(messages: readonly Message[]) {
  const points: { tokens: number; isSummary: boolean }[] = [];
  for (let index = messages.length - 1; index >= 0 && points.length < maxPoints; index--) {
    const { contextTokens, role } = messages[index]!;
    if (contextTokens !== null) points.push({ tokens: contextTokens, isSummary: role === 'summary' });
  }
  return points.reverse();
}

export function ContextChart({ chat: { messages, context, settings } }: { chat: Snapshot }) {
  const points = getChartPoints(messages);
  if (points.length < 2) return <p className="muted">The chart starts after two replies.</p>;

  const peak = Math.max(...points.map(({ tokens }) => tokens));
  const maxTokens = Math.max(peak, context.maxTokens ?? 1);
  const toX = (index: number) => (index / (points.length - 1)) * width;
  const toY = (tokens: number) => height - (tokens / maxTokens) * height;
  const line = points.map(({ tokens }, index) => `${toX(index)},${toY(tokens)}`).join(' ');
  const compactions = points.filter(({ isSummary }) => isSummary).length;
  const description = `Context use peaked at ${formatCount(peak, 'token')}, with ${formatCount(compactions, 'compaction')}`;

  return (
    <figure className="chart">
      <svg viewBox={`-5 -16 ${width + 10} ${height + 22}`} role="img" aria-label={description}>
        <text y={-5}>{formatNumber(maxTokens)} tokens</text>
        <path className="axis" d={`M0,0H${width}M0,${height}H${width}`} />
        {context.maxTokens && (
          <path className="threshold" d={`M0,${toY(context.maxTokens * settings.warningThreshold)}H${width}`} />
        )}
        {context.compactAt !== null && <path className="limit" d={`M0,${toY(context.compactAt)}H${width}`} />}
        <polygon points={`0,${height} ${line} ${width},${height}`} />
        <polyline points={line} />
        {points.map(
          ({ tokens, isSummary }, index) => isSummary && <circle key={index} cx={toX(index)} cy={toY(tokens)} r={4} />,
        )}
      </svg>
      <figcaption>
        <span className="legend-item compaction">Compaction</span>
        {context.maxTokens && <span className="legend-item threshold">Warning level</span>}
        {context.compactAt !== null && <span className="legend-item limit">Compacts by itself</span>}
      </figcaption>
    </figure>
  );
}
