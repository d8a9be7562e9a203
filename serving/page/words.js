// How people, counts and times are written.

const DAY = { year: "numeric", month: "short", day: "numeric" };
const day = new Intl.DateTimeFormat(undefined, DAY);
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

export const zone = day.resolvedOptions().timeZone;
export const dayOf = (time) => day.format(new Date(time));
export const clockOf = (time) => clock.format(new Date(time));
export const clocksOf = (from, to) => clock.formatRange(new Date(from), new Date(to));
export const momentOf = (time) => (time !== null ? `${dayOf(time)}, ${clockOf(time)}` : "Time unknown");

export const nameOf = ({ name, person }) => name ?? (person ? `Person ${person}` : "Unnamed");
export const cameraOf = ({ camera }) => camera ?? "Camera unknown";
export const fileOf = ({ source }) => source?.split(/[\\/]/).pop();

const REASONS = {
  "someone else is nearer": "someone else is more alike",
  "poor query": "your picture is too dark, washed out or hidden to tell people apart",
  "poor entry": "the gallery's picture is too dark, washed out or hidden to tell people apart",
  "not calibrated": "the model is not calibrated",
};

/** Why a match is not confident. */
export const whyNot = ({ reason, score, needed }) =>
  REASONS[reason] ?? `it scores ${score.toFixed(3)} and needs ${needed.toFixed(3)}`;

export const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString()} ${count === 1 ? one : many}`;

export function lengthOf(seconds) {
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  if (whole < 172800) return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
  return `${Math.round(whole / 86400)} days`;
}

/** Where an entry begins and ends, as offsets and as Unix seconds. A picture does both at once. */
export const offsetsOf = ({ offset, first, last }) => [first ?? offset, last ?? offset];
export const spanOf = (entry) => // rounded, or a start on the hour could show as 07:59:59
  offsetsOf(entry).map((at) => Math.round(Date.parse(entry.time) / 10 + 100 * (at - entry.offset)) / 100);
export const stretchOf = (from, to) => [...new Set([from, to].map(playerTime))].join(" – ");

/** As a video player shows it: 1:02:43. */
function playerTime(offset) {
  const whole = Math.floor(offset);
  const padded = [Math.floor(whole / 60) % 60, whole % 60].map((part) => String(part).padStart(2, "0"));
  return [Math.floor(whole / 3600), ...padded].join(":");
}

/** A tracked entry has no file, and its offset is on whatever clock its tracker was given. */
export const recordingOf = (entry) => fileOf(entry) ?? "the tracked footage";

/** The UTC time of a datetime-local input, which is in the browser's zone. */
export const utcOf = (local) => (local ? new Date(local).toISOString() : null);
