import * as api from "./api.js";
import { forget, rename } from "./changes.js";
import { searchWith, showDetails } from "./details.js";
import { byId, latestOnly } from "./dom.js";
import { timeline } from "./timeline.js";
import { counted, nameOf } from "./words.js";

const PAGES_AT_ONCE = 10;
const fresh = latestOnly();

let person = null;
let entries = [];
let next = null;

async function load(id) {
  const signal = fresh();
  try {
    person = await api.get(`people/${id}`, {}, signal);
    for (let pages = 0; next !== null && pages < PAGES_AT_ONCE; pages++) {
      const page = await api.get("entries", { people: id, after: next, limit: 1000 }, signal);
      entries.push(...page.entries);
      next = page.next;
    }
  } catch (error) {
    if (signal.aborted) return;
    byId("person-name").textContent = error.status === 404 ? "Not in the gallery" : "Not loaded";
    byId("person-facts").textContent = error.message;
    return;
  }
  const cameras = new Set(entries.map((entry) => entry.camera).filter(Boolean)).size;
  const facts = [
    `Person ${id}`,
    counted(person.entries, "picture"),
    cameras && counted(cameras, "camera"),
    next !== null && `showing the first ${entries.length.toLocaleString()} added`,
  ];
  byId("person-name").textContent = nameOf(person);
  byId("person-facts").textContent = facts.filter(Boolean).join(" · ");
  byId("person-timeline").replaceChildren(timeline(entries, showDetails));
  byId("person-actions").hidden = false;
  byId("find-person").disabled = !entries.length;
  byId("more-sightings").hidden = next === null;
}

export function showPerson(id) {
  [entries, next] = [[], 0];
  for (const part of ["name", "facts", "timeline"]) byId(`person-${part}`).replaceChildren();
  byId("person-actions").hidden = byId("more-sightings").hidden = true;
  return load(id);
}

export function startPerson(info) {
  byId("more-sightings").onclick = () => load(person.person);
  byId("rename").onclick = () => rename(person);
  byId("forget").onclick = async () => {
    if (await forget(person)) location.replace("#/people");
  };
  byId("find-person").onclick = () => {
    // The newest, as clothes change. Feature maps cannot be pooled, so a matcher takes one.
    const newest = entries.slice(info.matcher ? -1 : -Math.min(32, info.limits.images)).reverse();
    const description = `${counted(newest.length, "picture")} of ${nameOf(person)}.`;
    searchWith(newest.map((entry) => entry.entry), description);
  };
}
