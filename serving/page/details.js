// One entry, large, beside the query if there is one.

import { erasePicture } from "./changes.js";
import { ask } from "./dialog.js";
import { element } from "./dom.js";
import { photo } from "./photo.js";
import { useEntries } from "./query.js";
import { cameraOf, clocksOf, momentOf, nameOf, offsetsOf, spanOf, stretchOf } from "./words.js";

const figure = (picture, caption) =>
  element("figure", {}, picture, element("figcaption", { className: "quiet" }, caption));

export async function searchWith(entries, description) {
  await useEntries(entries, description);
  location.hash = "/search";
}

export function showDetails(entry, queryPicture) {
  const sureness = entry.confident ? "confident" : "not confident";
  const facts = {
    Score: "score" in entry && `${entry.score.toFixed(3)}, ${sureness}`,
    Camera: cameraOf(entry),
    Time: momentOf(entry.time),
    "In view": entry.time && entry.first !== null && clocksOf(...spanOf(entry).map((at) => 1000 * at)),
    File: entry.source,
    "Into the video": entry.offset !== null && (entry.source || !entry.time) && stretchOf(...offsetsOf(entry)),
    [`Entry ${entry.entry}`]: `${entry.kind[0].toUpperCase()}${entry.kind.slice(1)} ${momentOf(entry.added)}`,
  };
  const list = Object.entries(facts).flatMap(([term, value]) =>
    value ? [element("dt", { className: "quiet" }, term), element("dd", {}, value)] : [],
  );
  const action = (text, run, className = "") => {
    const onclick = ({ target }) => {
      target.closest("dialog").close();
      run();
    };
    return element("button", { type: "button", className, onclick }, text);
  };
  const pictures = [
    queryPicture && figure(queryPicture, "Looking for"),
    figure(photo(`entries/${entry.entry}`), "In the gallery"),
  ];
  const actions = [
    entry.person && action("Follow this person", () => (location.hash = `/person/${entry.person}`)),
    action("Search with this", () => searchWith([entry.entry], `Entry ${entry.entry} of the gallery.`)),
    action("Erase picture…", () => erasePicture(entry), "danger"),
  ];
  const body = [
    element("div", { className: "details" }, pictures, element("dl", {}, list)),
    element("div", { className: "row" }, actions),
  ];
  ask({ title: nameOf(entry), body, cancel: "Close", wide: true });
}
