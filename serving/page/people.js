import * as api from "./api.js";
import { byId, element, latestOnly, quiet, segments } from "./dom.js";
import { photo } from "./photo.js";
import { counted, dayOf, nameOf } from "./words.js";

const STEP = 120;
const fresh = latestOnly();

let people = [];
let next = null;
let shown = STEP;

const wantsNamed = () => byId("show-named").ariaPressed === "true";
const wantsIndexed = () => byId("show-indexed").ariaPressed === "true";
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();

function card(person) {
  const link = element(
    "a",
    { className: "card", href: `#/person/${person.person}`, title: nameOf(person) },
    photo(`people/${person.person}`),
    element("span", { className: "title", dir: "auto" }, nameOf(person)),
    quiet(counted(person.entries, "picture")),
    person.last_added && quiet(dayOf(person.last_added)),
  );
  return element("li", {}, link);
}

function render() {
  const wanted = wantsNamed() ? plain(byId("name-filter").value) : "";
  const kept = people.filter((person) => plain(nameOf(person)).includes(wanted));
  const none = wantsNamed()
    ? "Nobody is enrolled yet. Choose a picture under Search, and then Enrol."
    : `Nobody here. People that ${wantsIndexed() ? "indexing finds" : "the tracker follows"} have no name until you give them one.`;
  const count = `${next === null ? "" : "The first "}${counted(kept.length, "person", "people")}`;
  byId("people-note").textContent = people.length ? count : none;
  byId("people-list").replaceChildren(...kept.slice(0, shown).map(card));
  byId("more-people").hidden = kept.length <= shown && next === null;
}

/** Every named person is read, so that any name can be found. The unnamed come as they are shown. */
async function load() {
  const [signal, named, indexed] = [fresh(), wantsNamed(), wantsIndexed()];
  try {
    while (next !== null && (named || people.length < shown)) {
      const page = await api.get("people", { named, indexed, after: next, limit: 1000 }, signal);
      people.push(...page.people);
      next = page.next;
    }
    if (named) people.sort((a, b) => a.name.localeCompare(b.name));
    render();
  } catch (error) {
    if (!signal.aborted) byId("people-note").textContent = error.message;
  }
}

export function showPeople() {
  [people, next, shown] = [[], 0, STEP];
  byId("people-list").replaceChildren();
  byId("name-filter").hidden = !wantsNamed();
  return load();
}

export function startPeople() {
  segments(["show-named", "show-unnamed", "show-indexed"].map(byId), showPeople);
  byId("name-filter").oninput = render;
  byId("more-people").onclick = async () => {
    shown += STEP;
    await load();
    byId("people-list").children[shown - STEP]?.firstChild.focus();
  };
}
