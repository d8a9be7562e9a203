// Sightings as one lane for each camera, and as visits: unbroken stays in front of one camera.

import { element, quiet } from "./dom.js";
import { photo } from "./photo.js";
import { cameraOf, clocksOf, counted, dayOf, fileOf, lengthOf, momentOf, offsetsOf, spanOf, stretchOf } from "./words.js";

const VISIT_GAP = 300; // seconds out of sight that end a visit
const GLIMPSE_GAP = 10; // the same, when another camera saw them meanwhile
const SHOTS = 8; // shown of each visit, until all are asked for

const startOf = (entry) => spanOf(entry)[0];
const endOf = (entries) => entries.reduce((end, entry) => Math.max(end, spanOf(entry)[1]), 0);

function visitsOf(timed) {
  const visits = [];
  const open = new Map(); // by camera, since views may overlap
  const ends = new Map(); // of each camera's open visit
  let previous;
  for (const entry of timed) {
    const visit = open.get(entry.camera);
    const gap = visit && startOf(entry) - ends.get(entry.camera);
    if (visit && gap <= (previous.camera === entry.camera ? VISIT_GAP : GLIMPSE_GAP)) {
      visit.push(entry);
    } else {
      visits.push([entry]);
      open.set(entry.camera, visits.at(-1));
    }
    ends.set(entry.camera, Math.max(ends.get(entry.camera) ?? 0, endOf([entry])));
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
  if (first.time) return [clocksOf(1000 * startOf(first), 1000 * endOf(visit)), dayOf(1000 * startOf(first))];
  if (first.offset === null) return ["Time unknown"];
  return ["Time unknown", `${stretchOf(offsetsOf(first)[0], offsetsOf(last)[1])} into ${fileOf(first)}`];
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
  const [start, end] = [startOf(timed[0]), endOf(timed)];
  const span = end - start;
  const place = (seconds) => (span ? (100 * (seconds - start)) / span : 50);
  const mark = (visit) => {
    const row = rows.get(visit);
    const title = `${cameraOf(visit[0])}, ${whenOf(visit).join(", ")}`;
    const made = element("button", { title, ariaLabel: `Go to ${title}`, tabIndex: -1 });
    made.onclick = () => row.querySelector("button").focus({ focusVisible: true });
    made.style.left = `${place(startOf(visit[0]))}%`;
    made.style.width = `calc(${place(endOf(visit)) - place(startOf(visit[0]))}% + 14px)`;
    return made;
  };
  const byCamera = [...Map.groupBy(visits, (visit) => visit[0].camera).values()];
  const cells = byCamera.flatMap((own) => [
    element("span", {}, cameraOf(own[0][0])),
    element("div", { className: "lane" }, own.map(mark)),
  ]);
  const ends = [momentOf(1000 * start), lengthOf(span), momentOf(1000 * end)].map(quiet);
  const axis = element("div", { className: "axis" }, span ? ends : []);
  return element("div", { className: "panel lanes" }, cells, axis);
}

/** `open(entry)` is called when a picture is chosen. */
export function timeline(entries, open) {
  const timed = entries.filter((entry) => entry.time).sort((a, b) => startOf(a) - startOf(b));
  const visits = visitsOf(timed);
  const groups = [...visits, ...untimedGroups(entries.filter((entry) => !entry.time))];
  const rows = new Map(groups.map((visit) => [visit, visitRow(visit, open)]));
  const list = element("ol", { className: "visits", ariaLabel: counted(rows.size, "visit") });
  for (const row of rows.values()) list.append(row);
  const chart = timed.length > 0 && lanes(visits, rows, timed);
  return element("div", { className: "timeline" }, chart, rows.size > 0 && list);
}
