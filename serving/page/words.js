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
export const spanOf = (entry) => offsetsOf(entry).map((at) => Date.parse(entry.time) / 1000 + (at - entry.offset));
export const stretchOf = (from, to) => [...new Set([from, to].map(lengthOf))].join(" – ");

/** The UTC time of a datetime-local input, which is in the browser's zone. */
export const utcOf = (local) => (local ? new Date(local).toISOString() : null);
