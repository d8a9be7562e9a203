import * as api from "./api.js";
import { byId, differences, element, failure, latestOnly, quiet, segments, working } from "./dom.js";
import { nameFinder } from "./names.js";
import { photo } from "./photo.js";
import { amend, step } from "./steps.js";
import { counted, dayOf, nameOf } from "./words.js";

const STEP = 120;
const KINDS = ["named", "unnamed", "indexed"];
const [fresh, isNews] = [latestOnly(), differences()];

let people = null; // while they are loading, or could not be
let hasMore = false;
let shown = STEP;
let kind = "named";

function card(person) {
  const link = element(
    "a",
    { className: "card", href: `#/person/${person.person}` },
    photo(`people/${person.person}`),
    element("span", { className: "title", dir: "auto" }, nameOf(person)),
    quiet(counted(person.entries, "picture")),
    person.last_added && quiet(`Added ${dayOf(person.last_added)}`),
  );
  return element("li", {}, link);
}

function render() {
  if (!people) return;
  const isWanted = nameFinder(kind === "named" ? byId("name-filter").value : "");
  const kept = people.filter((person) => isWanted(nameOf(person)));
  const none = kind === "named"
    ? "Nobody has a name yet. Enrol a picture under Search, or name someone under Unnamed or In recordings."
    : `Nobody here. People that ${kind === "indexed" ? "indexing finds" : "the tracker follows"} have no name until you give them one.`;
  const count = `${hasMore ? "The first " : ""}${counted(kept.length, "person", "people")}`;
  byId("people-note").replaceChildren(quiet(people.length ? count : none));
  byId("people-list").replaceChildren(...kept.slice(0, shown).map(card));
  byId("more-people").hidden = kept.length <= shown && !hasMore;
}

function tell(message) {
  people = null;
  isNews(null);
  byId("people-note").replaceChildren(message);
  byId("people-list").replaceChildren();
  byId("more-people").hidden = true;
}

/** Every named person is read, so that any name can be found. The unnamed come as they are shown. */
export async function refreshPeople() {
  const [signal, named] = [fresh(), kind === "named"];
  try {
    const found = await api.list("people", { named, indexed: kind === "indexed" }, signal, named ? Infinity : shown);
    if (!isNews([found, shown])) return;
    [people, hasMore] = [found.items, found.more];
    if (named) people.sort((a, b) => a.name.localeCompare(b.name));
    render();
  } catch (error) {
    if (!signal.aborted) tell(failure("The people could not be listed", error, showPeople));
  }
}

export function showPeople() {
  [kind, shown] = [history.state.kind ?? kind, STEP];
  amend({ kind });
  for (const one of KINDS) byId(`show-${one}`).ariaPressed = one === kind;
  byId("name-filter").hidden = kind !== "named";
  tell(working("Loading…"));
  return refreshPeople();
}

export function startPeople() {
  const chosen = () => KINDS.find((one) => byId(`show-${one}`).ariaPressed === "true");
  segments(KINDS.map((one) => byId(`show-${one}`)), () => step("#/people", { kind: chosen() }));
  byId("name-filter").oninput = render;
  byId("more-people").onclick = async () => {
    shown += STEP;
    await refreshPeople();
    byId("people-list").children[shown - STEP]?.firstChild.focus();
  };
}
