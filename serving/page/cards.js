// Matches as cards: in order of rank, or grouped by person.

import { action, element, quiet } from "./dom.js";
import { entryPhoto } from "./photo.js";
import { cameraOf, clocksOf, counted, dayOf, nameOf, offsetsOf, recordingOf, spanOf, stretchOf } from "./words.js";

const IN_GROUP = 4; // cards at first, unless more cameras than that saw them

function whenOf(match) {
  if (match.time) return [dayOf(match.time), clocksOf(...spanOf(match).map((at) => 1000 * at))];
  return match.offset === null ? ["Time unknown"] : [recordingOf(match), `at ${stretchOf(...offsetsOf(match))}`];
}

function card(match, open, rank) {
  const titled = rank && match.person;
  const button = element(
    "button",
    { className: `card ${match.confident ? "confident" : ""}`, onclick: () => open(match) },
    entryPhoto(match),
    rank && element("small", { className: "rank" }, String(rank)),
    element("span", { className: "score" }, element("span", {}, match.score.toFixed(2)), match.confident && element("b", {}, "Confident")),
    titled && element("span", { className: "title", dir: "auto" }, nameOf(match)),
    element("span", { className: titled ? "quiet" : "title" }, cameraOf(match)),
    whenOf(match).map(quiet),
  );
  return element("li", {}, button);
}

/** `open(match, all)` is called when a card is chosen, with all of them in the order shown. */
export const rankedCards = (matches, open) =>
  element("ol", { className: "cards" }, matches.map((match, at) => card(match, (one) => open(one, matches), at + 1)));

/** Each person's matches, with their best from each camera first. Those of nobody go by camera. */
export function groupsOf(matches) {
  const groups = Map.groupBy(matches, (match) => match.person ?? `camera ${match.camera}`);
  return [...groups.values()].map((own) => {
    const best = [...Map.groupBy(own, (match) => match.camera).values()].map(([first]) => first);
    return { matches: [...new Set([...best, ...own])], atFirst: Math.max(IN_GROUP, best.length) };
  });
}

function group({ matches, atFirst }, open) {
  const [best] = matches;
  const list = element("ol", { className: "cards" }, matches.slice(0, atFirst).map((match) => card(match, open)));
  const all = action(`All ${counted(matches.length, "match", "matches")}`, () => {
    list.append(...matches.slice(atFirst).map((match) => card(match, open)));
    list.children[atFirst].firstChild.focus();
    all.remove();
  }, "link");
  const title = best.person ? element("a", { href: `#/person/${best.person}` }, nameOf(best)) : `${cameraOf(best)}: unnamed`;
  const heading = element("div", { className: "row spread" }, element("h2", { dir: "auto" }, title), matches.length > atFirst && all);
  return element("li", { className: "panel group" }, heading, list);
}

export function groupedCards(groups, open) {
  const all = groups.flatMap(({ matches }) => matches);
  return element("ol", { className: "groups" }, groups.map((one) => group(one, (match) => open(match, all))));
}
