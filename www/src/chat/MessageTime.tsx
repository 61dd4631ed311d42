const createFormat = (options: Intl.DateTimeFormatOptions) => new Intl.DateTimeFormat(undefined, options);
const currentYearFormat = createFormat({ month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' });
const otherYearFormat = createFormat({ dateStyle: 'medium', timeStyle: 'short' });

export function MessageTime({ time }: { time: number }) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return null;
  const format = date.getFullYear() === new Date().getFullYear() ? currentYearFormat : otherYearFormat;
  return <time dateTime={date.toISOString()}>{format.format(date)}</time>;
}
