// Sightings as one lane for each camera, and as visits: unbroken stays in front of one camera.

import { element, quiet } from "./dom.js";
import { entryPhoto } from "./photo.js";
import { cameraOf, clocksOf, counted, dayOf, lengthOf, momentOf, offsetsOf, recordingOf, spanOf, stretchOf } from "./words.js";

const VISIT_GAP = 60; // seconds out of sight that end a visit
const GLIMPSE_GAP = 10; // the same, when another camera saw them meanwhile
const FINEST = 200; // a gap shows in a lane if it is over one part in this of the whole
const SHOTS = 8; // shown of each visit, until all are asked for

const startOf = (entry) => spanOf(entry)[0];
const isDoubtful = (entry) => entry.confident === false;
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
  return ["Time unknown", `${stretchOf(offsetsOf(first)[0], offsetsOf(last)[1])} into ${recordingOf(first)}`];
}

function visitRow(visit, open) {
  const shot = (entry) => {
    const title = `${cameraOf(entry)}, ${momentOf(entry.time)}${isDoubtful(entry) ? ", not confident" : ""}`;
    const className = `shot ${isDoubtful(entry) ? "doubtful" : ""}`;
    return element("button", { className, title, ariaLabel: title, onclick: () => open(entry) }, entryPhoto(entry));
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

/** The parts of a visit that have no gap in them, and are all confident or all not. */
function runsOf(visit, gap) {
  const runs = [];
  let end = -Infinity;
  for (const entry of visit) {
    if (startOf(entry) - end > gap || isDoubtful(entry) !== isDoubtful(runs.at(-1)[0])) runs.push([]);
    runs.at(-1).push(entry);
    end = Math.max(end, endOf([entry]));
  }
  return runs;
}

function lanes(visits, rows, timed) {
  const [start, end] = [startOf(timed[0]), endOf(timed)];
  const span = end - start;
  const place = (seconds) => (span ? (100 * (seconds - start)) / span : 50);
  const mark = (run, row) => {
    const title = `${cameraOf(run[0])}, ${whenOf(run).join(", ")}`;
    const className = isDoubtful(run[0]) ? "doubtful" : "";
    const made = element("button", { className, title, ariaLabel: `Go to ${title}`, tabIndex: -1 });
    made.onclick = () => row.querySelector("button").focus({ focusVisible: true });
    made.style.left = `${place(startOf(run[0]))}%`;
    made.style.width = `calc(${place(endOf(run)) - place(startOf(run[0]))}% + 8px)`;
    return made;
  };
  const marks = (visit) => runsOf(visit, span / FINEST).map((run) => mark(run, rows.get(visit)));
  const byCamera = [...Map.groupBy(visits, (visit) => visit[0].camera).values()];
  const cells = byCamera.flatMap((own) => [
    element("span", {}, cameraOf(own[0][0])),
    element("div", { className: "lane" }, own.flatMap(marks)),
  ]);
  const ends = [momentOf(1000 * start), lengthOf(span), momentOf(1000 * end)].map(quiet);
  const axis = element("div", { className: "axis" }, span ? ends : []);
  return element("div", { className: "panel lanes" }, cells, axis);
}

/** `open(entry, all)` is called when a picture is chosen, with all of them in the order shown. */
export function timeline(entries, open) {
  const timed = entries.filter((entry) => entry.time).sort((a, b) => startOf(a) - startOf(b));
  const visits = visitsOf(timed);
  const groups = [...visits, ...untimedGroups(entries.filter((entry) => !entry.time))];
  const rows = new Map(groups.map((visit) => [visit, visitRow(visit, (entry) => open(entry, groups.flat()))]));
  const list = element("ol", { className: "visits", ariaLabel: counted(rows.size, "visit") });
  for (const row of rows.values()) list.append(row);
  const chart = timed.length > 0 && lanes(visits, rows, timed);
  return element("div", { className: "timeline" }, chart, rows.size > 0 && list);
}
