// One entry at a time, large, with its footage, and beside the query if there is one.

import * as api from "./api.js";
import { movePicture } from "./changes.js";
import { ask } from "./dialog.js";
import { action, element, latestOnly, quiet, toast } from "./dom.js";
import { erasePicture } from "./erasing.js";
import { entryPhoto, figure, originalPhoto } from "./photo.js";
import { player } from "./player.js";
import { searchWith } from "./query.js";
import { step } from "./steps.js";
import { cameraOf, clocksOf, momentOf, nameOf, offsetsOf, spanOf, stretchOf, whyNot } from "./words.js";

const MOVES = { ArrowLeft: -1, ArrowRight: 1 };

function factsOf(entry) {
  const facts = {
    Score: entry.score?.toFixed(3),
    Confident: "score" in entry && (entry.confident ? "Yes" : `No: ${whyNot(entry)}`),
    Camera: cameraOf(entry),
    Time: momentOf(entry.time),
    "In view": entry.time && entry.first !== null && clocksOf(...spanOf(entry).map((at) => 1000 * at)),
    File: entry.source,
    "Into the video": entry.offset !== null && (entry.source || !entry.time) && stretchOf(...offsetsOf(entry)),
    [`Entry ${entry.entry}`]: `${entry.kind[0].toUpperCase()}${entry.kind.slice(1)} ${momentOf(entry.added)}`,
  };
  const rows = Object.entries(facts).filter(([, value]) => value);
  return element("dl", {}, rows.flatMap(([term, value]) => [element("dt", { className: "quiet" }, term), element("dd", {}, value)]));
}

function picturesOf(entry, search, signal) {
  const hasFile = entry.kind === "indexed" && entry.source;
  const own = hasFile && entry.offset === null ? originalPhoto(entry) : entryPhoto(entry);
  return [
    search && figure(search.picture(), "Looking for"),
    figure(own, "In the gallery"),
    hasFile && entry.offset !== null && player(entry, signal),
  ];
}

function markButtons(entry, { markOf, mark }) {
  const buttons = Object.entries({ confirmed: "Same person", rejected: "Not them" }).map(([value, text]) => {
    const choose = () => {
      mark(entry, markOf(entry) === value ? null : value);
      press();
    };
    return Object.assign(action(text, choose, "mark"), { value });
  });
  const press = () => buttons.forEach((button) => (button.ariaPressed = markOf(entry) === button.value));
  press();
  return buttons;
}

/** `all` is what the arrow keys move through. `search` has the query's `picture()`, `markOf` and `mark`. */
export async function showDetails(first, all, search) {
  const [fresh, body, place] = [latestOnly(), element("div", { className: "timeline" }), quiet("")];
  const moves = [action("← Previous", () => move(-1)), action("Next →", () => move(1))];
  let at = all.indexOf(first);
  let shown;

  const leaving = (text, run, className) => action(text, () => (dialog.close(), run()), className);

  function draw(entry) {
    const actions = [
      ...(search ? markButtons(entry, search) : []),
      entry.person && leaving("Follow this person", () => step(`#/person/${entry.person}`, {}, { focus: true })),
      leaving("Search with this", () => searchWith([entry.entry], `Entry ${entry.entry} of the gallery.`)),
      leaving("Move picture…", () => movePicture(entry)),
      leaving("Erase picture…", () => erasePicture(entry), "danger"),
    ];
    const hadFocus = body.contains(document.activeElement);
    shown = entry;
    dialog.ariaLabel = dialog.querySelector("h2").textContent = nameOf(entry);
    place.textContent = `${at + 1} of ${all.length.toLocaleString()}`;
    body.replaceChildren(
      element("div", { className: "details" }, picturesOf(entry, search, fresh()), factsOf(entry)),
      element("div", { className: "row" }, actions),
    );
    if (hadFocus) body.querySelector(".row button").focus();
  }

  /** `all` was read some time ago, and someone in it may have been renamed or forgotten since. */
  async function holds() {
    const wanted = all[at];
    const now = await api.current(`entries/${wanted.entry}`);
    if (wanted !== all[at]) return true;
    if (!now) toast("That picture has been erased.");
    else if (["entry", "person", "name"].some((key) => now[key] !== shown[key])) draw({ ...wanted, ...now });
    return Boolean(now);
  }

  async function move(by) {
    at = (at + by + all.length) % all.length;
    if (!(await holds())) dialog.close();
  }

  const paging = all.length > 1 && element("div", { className: "row" }, moves, place);
  const closed = ask({ title: nameOf(first), body: [body, paging], cancel: "Close", wide: true, holds });
  const dialog = body.closest("dialog");
  dialog.onkeydown = ({ key, target, altKey }) => {
    if (MOVES[key] && !altKey && target.tagName !== "VIDEO") move(MOVES[key]);
  };
  draw(first);
  await closed;
  fresh();
}
