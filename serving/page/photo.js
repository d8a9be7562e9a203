// Thumbnails are fetched, not linked, since they need the key. Each waits until it is near the view.

import * as api from "./api.js";
import { element } from "./dom.js";

const fetchers = new WeakMap();
const watcher = new IntersectionObserver(
  (changes) => changes.filter((change) => change.isIntersecting).forEach(({ target }) => load(target)),
  { rootMargin: "300px" },
);

async function load(frame) {
  watcher.unobserve(frame);
  try {
    const src = URL.createObjectURL(await fetchers.get(frame)());
    frame.append(element("img", { src, alt: "", onload: () => URL.revokeObjectURL(src) }));
  } catch (error) {
    frame.append(error.status === 404 ? "No picture kept" : "Not loaded");
  }
}

/** A thumbnail is kept in the model's shape. Its box says what shape the person had. */
export const aspectOf = ({ box }) => (box ? (box[2] - box[0]) / (box[3] - box[1]) : null);

export function entryPhoto(entry) {
  const frame = photo(`entries/${entry.entry}`);
  frame.classList.toggle("shaped", Boolean(entry.box));
  frame.style.setProperty("--aspect", aspectOf(entry));
  return frame;
}

/** `path` is entries/ID or people/ID. */
export const photo = (path) => lazy(() => api.file(`${path}/thumbnail`));

/** An indexed picture file has no box, so only the file itself has its true shape. */
export const originalPhoto = ({ entry }) =>
  lazy(() => api.file(`entries/${entry}/still`).catch(() => api.file(`entries/${entry}/thumbnail`)));

function lazy(fetcher) {
  const frame = element("span", { className: "photo" });
  fetchers.set(frame, fetcher);
  watcher.observe(frame);
  return frame;
}

export const figure = (picture, caption) =>
  element("figure", {}, picture, element("figcaption", { className: "quiet" }, caption));
