import { asObject } from './coerce.js';

const TIME_OF_DAY = String.raw`(?:[T ,_]+(\d{1,2})[:.](\d\d)(?:[:.](\d\d)(?:[.,](\d+))?)?\s*([AP]M)?)?`;
const UTC_OFFSET = String.raw`\s*(?:Z|UTC|GMT)?\s*(?:([+-])(\d\d):?(\d\d)?)?`;
const NUMERIC_DATE = new RegExp(String.raw`^(\d{1,4})[-/.](\d{1,2})[-/.](\d{1,4})${TIME_OF_DAY}${UTC_OFFSET}$`, 'i');
const BASIC_ISO_DATE = /^(\d{4})(\d\d)(\d\d)(?:T(\d\d)(\d\d)(\d\d)|$)/;
const MONTH_NAME = /\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)/i;
const TIME_ZONE = /\b(GMT|UTC?|[ECMP][SD]T)\b|\dZ$|:\d\d\s*[+-]\d\d/i;
const MAX_TIMESTAMP_MS = 1e14;

/**
 * Returns milliseconds since the epoch, or NaN if `value` is invalid or ambiguous. A time without a zone is UTC, so
 * that the result is the same on every device.
 */
export function parseDate(value: unknown): number {
  // Unwraps MongoDB's Extended JSON.
  const date = asObject(asObject(value).$date).$numberLong ?? asObject(value).$date ?? value;
  if (typeof date === 'number') return parseEpochTime(date);
  if (typeof date !== 'string' || date.length > 100) return NaN;
  const dateText = date.trim().replace(BASIC_ISO_DATE, (_, y, m, d, h = '00', min = '00', s = '00') => {
    return `${y}-${m}-${d}T${h}:${min}:${s}`;
  });
  if (/^\d+(\.\d+)?(e\+?\d+)?$/i.test(dateText)) return parseEpochTime(Number(dateText));
  const time = MONTH_NAME.test(dateText) ? parseMonthNameDate(dateText) : parseNumericDate(dateText);
  return time >= 0 ? time : NaN;
}

/** Infers the unit, from seconds to nanoseconds: only one of them gives a date between 1973 and 5138. */
function parseEpochTime(timestamp: number): number {
  const times = [timestamp * 1000, timestamp, timestamp / 1000, timestamp / 1e6];
  return Math.round(times.find((time) => time >= 0 && time < MAX_TIMESTAMP_MS) ?? NaN);
}

function parseMonthNameDate(dateText: string): number {
  if (!/\d{4}/.test(dateText)) return NaN;
  const normalized = dateText.replace(/(\d)(st|nd|rd|th)\b| at\b/gi, '$1').replace(/\s/g, ' ');
  return Date.parse(TIME_ZONE.test(normalized) ? normalized : `${normalized} UTC`);
}

function parseNumericDate(dateText: string): number {
  const match = NUMERIC_DATE.exec(dateText);
  if (!match) return NaN;
  const [first = 0, second = 0, third = 0, hour = 0, minute = 0, seconds = 0] = match
    .slice(1, 7)
    .map((part) => Number(part ?? 0));
  const [fraction = '0', meridiem, sign, zoneHours = '0', zoneMinutes = '0'] = match.slice(7);

  const isDayFirst = first > 12 || first === second || dateText.includes(`.${match[3]}`);
  const [year, month, day] =
    first > 31
      ? [first, second, third]
      : isDayFirst
        ? [third, second, first]
        : second > 12
          ? [third, first, second]
          : [NaN, NaN, NaN];
  const midnight = new Date(Date.UTC(year, month - 1, day));
  if (year < 1970 || midnight.getUTCMonth() !== month - 1 || hour > 24 || minute > 59) return NaN;

  const hours = meridiem ? (hour % 12) + (meridiem.toUpperCase() === 'PM' ? 12 : 0) : hour;
  const offset = (sign === '-' ? -1 : 1) * (Number(zoneHours) * 60 + Number(zoneMinutes));
  const milliseconds = Number(fraction.padEnd(3, '0').slice(0, 3));
  return midnight.getTime() + ((hours * 60 + minute - offset) * 60 + seconds) * 1000 + milliseconds;
}
