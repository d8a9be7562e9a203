// Thumbnails are fetched, not linked, since they need the key. Each waits until it is near the view.

import * as api from "./api.js";
import { element } from "./dom.js";

const paths = new WeakMap();
const watcher = new IntersectionObserver(
  (changes) => changes.filter((change) => change.isIntersecting).forEach(({ target }) => load(target)),
  { rootMargin: "300px" },
);

async function load(frame) {
  watcher.unobserve(frame);
  try {
    const src = URL.createObjectURL(await api.picture(paths.get(frame)));
    frame.append(element("img", { src, alt: "", onload: () => URL.revokeObjectURL(src) }));
  } catch (error) {
    frame.append(error.status === 404 ? "No picture kept" : "Not loaded");
  }
}

/** `path` is entries/ID or people/ID. */
export function photo(path) {
  const frame = element("span", { className: "photo" });
  paths.set(frame, path);
  watcher.observe(frame);
  return frame;
}
