import * as api from "./api.js";
import { addPictures, merge, rename } from "./changes.js";
import { showDetails } from "./details.js";
import { byId, differences, failure, latestOnly, working } from "./dom.js";
import { forget, reportErasure } from "./erasing.js";
import { fieldsOfEntries, newestOf, searchWith } from "./query.js";
import { exportReport } from "./report.js";
import { step } from "./steps.js";
import { timeline } from "./timeline.js";
import { counted, nameOf } from "./words.js";

const STEP = 10_000; // entries
const [fresh, isNews] = [latestOnly(), differences()];

let id;
let person = null;
let entries = [];
let shown = STEP;

function tell(title, message = "") {
  isNews(null);
  byId("person-name").textContent = title;
  byId("person-facts").replaceChildren();
  byId("person-timeline").replaceChildren(message);
  byId("person-actions").hidden = byId("more-sightings").hidden = true;
}

function render(hasMore) {
  const cameras = new Set(entries.map((entry) => entry.camera).filter(Boolean)).size;
  const facts = [
    `Person ${id}`,
    counted(person.entries, "picture"),
    cameras && counted(cameras, "camera"),
    hasMore && `showing the first ${entries.length.toLocaleString()} added`,
  ];
  byId("person-name").textContent = nameOf(person);
  byId("person-facts").textContent = facts.filter(Boolean).join(" · ");
  byId("person-timeline").replaceChildren(timeline(entries, showDetails));
  byId("person-actions").hidden = false;
  byId("rename").textContent = person.name ? "Rename…" : "Name…";
  byId("find-person").disabled = byId("export-person").disabled = !entries.length;
  byId("more-sightings").hidden = !hasMore;
}

export async function refreshPerson() {
  const signal = fresh();
  try {
    const now = await api.current(`people/${id}`, signal);
    if (!now) return tell("Not in the gallery", "They were forgotten, or merged into someone else.");
    const found = await api.list("entries", { people: id }, signal, shown);
    if (!isNews([now, found])) return;
    [person, entries] = [now, found.items];
    render(found.more);
  } catch (error) {
    if (!signal.aborted) tell(`Person ${id}`, failure("Not loaded", error, showPerson));
  }
}

export function showPerson() {
  [id, shown] = [location.hash.split("/").pop(), STEP];
  tell("", working("Loading…"));
  return refreshPerson();
}

/** After a merge, this page's person is someone else. */
function follow(now) {
  if (now && now.person !== Number(id)) step(`#/person/${now.person}`, {}, { focus: true });
}

async function askToForget() {
  const waiting = working("Looking for what would be erased…");
  if (byId("person-facts").querySelector(".working")) return;
  byId("person-facts").append(" ", waiting);
  const erasure = await forget(person, fieldsOfEntries(newestOf(entries)), () => waiting.remove());
  if (!erasure) return;
  step("#/people", {}, { focus: true });
  reportErasure(erasure);
}

export function startPerson() {
  byId("more-sightings").onclick = () => {
    shown += STEP;
    refreshPerson();
  };
  byId("rename").onclick = () => rename(person).then(follow);
  byId("merge").onclick = () => merge(person).then(follow);
  byId("add-pictures").onclick = () => addPictures(person);
  byId("export-person").onclick = () => exportReport(entries);
  byId("forget").onclick = askToForget;
  byId("find-person").onclick = () => {
    const newest = newestOf(entries);
    searchWith(newest, `${counted(newest.length, "picture")} of person ${id}.`); // a name could go stale
  };
}
