// Sightings as one lane for each camera, and as visits: unbroken stays in front of one camera.

import { element, quiet } from "./dom.js";
import { photo } from "./photo.js";
import { cameraOf, clocksOf, counted, dayOf, fileOf, lengthOf, momentOf } from "./words.js";

const VISIT_GAP = 300; // seconds out of sight that end a visit
const GLIMPSE_GAP = 10; // the same, when another camera saw them meanwhile
const SHOTS = 8; // shown of each visit, until all are asked for

const secondsOf = (entry) => Date.parse(entry.time) / 1000;

function visitsOf(timed) {
  const visits = [];
  const open = new Map(); // by camera, since views may overlap
  let previous;
  for (const entry of timed) {
    const visit = open.get(entry.camera);
    const gap = visit && secondsOf(entry) - secondsOf(visit.at(-1));
    if (visit && gap <= (previous.camera === entry.camera ? VISIT_GAP : GLIMPSE_GAP)) {
      visit.push(entry);
    } else {
      visits.push([entry]);
      open.set(entry.camera, visits.at(-1));
    }
    previous = entry;
  }
  return visits;
}

/** An offset into a video is not a time, so these are ordered only within their own recording. */
function untimedGroups(untimed) {
  const placeOf = (entry) => JSON.stringify([entry.camera, entry.offset === null || entry.source]);
  const groups = [...Map.groupBy(untimed, placeOf).values()];
  return groups.map((group) => group.sort((a, b) => a.offset - b.offset));
}

function whenOf(visit) {
  const [first, last] = [visit[0], visit.at(-1)];
  const range = (from, to) => (from === to ? from : `${from} – ${to}`);
  if (first.time) return [clocksOf(first.time, last.time), dayOf(first.time)];
  if (first.offset === null) return ["Time unknown"];
  return ["Time unknown", `${range(lengthOf(first.offset), lengthOf(last.offset))} into ${fileOf(first)}`];
}

function visitRow(visit, open) {
  const shot = (entry) => {
    const title = `${cameraOf(entry)}, ${momentOf(entry.time)}`;
    const properties = { className: "shot", title, ariaLabel: title, onclick: () => open(entry) };
    return element("button", properties, photo(`entries/${entry.entry}`));
  };
  const step = Math.ceil(visit.length / SHOTS);
  const shots = element("div", { className: "row" }, visit.filter((_, at) => !(at % step)).map(shot));
  const all = () => {
    shots.replaceChildren(...visit.map(shot));
    shots.firstChild.focus();
  };
  if (step > 1) shots.append(element("button", { className: "link", onclick: all }, `All ${visit.length}`));
  const [when, more] = whenOf(visit);
  const facts = [element("h3", {}, cameraOf(visit[0])), element("p", {}, when), more && quiet(more)];
  const className = `panel visit ${visit[0].time ? "timed" : ""}`;
  return element("li", { className }, element("div", {}, facts), shots);
}

function lanes(visits, rows, timed) {
  const [start, end] = [timed[0], timed.at(-1)];
  const span = secondsOf(end) - secondsOf(start);
  const place = (entry) => (span ? (100 * (secondsOf(entry) - secondsOf(start))) / span : 50);
  const mark = (visit) => {
    const row = rows.get(visit);
    const title = `${cameraOf(visit[0])}, ${whenOf(visit).join(", ")}`;
    const made = element("button", { title, ariaLabel: `Go to ${title}`, tabIndex: -1 });
    made.onclick = () => row.querySelector("button").focus({ focusVisible: true });
    made.style.left = `${place(visit[0])}%`;
    made.style.width = `calc(${place(visit.at(-1)) - place(visit[0])}% + 14px)`;
    return made;
  };
  const byCamera = [...Map.groupBy(visits, (visit) => visit[0].camera).values()];
  const cells = byCamera.flatMap((own) => [
    element("span", {}, cameraOf(own[0][0])),
    element("div", { className: "lane" }, own.map(mark)),
  ]);
  const ends = [momentOf(start.time), lengthOf(span), momentOf(end.time)].map(quiet);
  const axis = element("div", { className: "axis" }, span ? ends : []);
  return element("div", { className: "panel lanes" }, cells, axis);
}

/** `open(entry)` is called when a picture is chosen. */
export function timeline(entries, open) {
  const timed = entries.filter((entry) => entry.time).sort((a, b) => secondsOf(a) - secondsOf(b));
  const visits = visitsOf(timed);
  const groups = [...visits, ...untimedGroups(entries.filter((entry) => !entry.time))];
  const rows = new Map(groups.map((visit) => [visit, visitRow(visit, open)]));
  const list = element("ol", { className: "visits", ariaLabel: counted(rows.size, "visit") });
  for (const row of rows.values()) list.append(row);
  const chart = timed.length > 0 && lanes(visits, rows, timed);
  return element("div", { className: "timeline" }, chart, rows.size > 0 && list);
}
