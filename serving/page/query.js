// What is searched for: a picture with perhaps a box on it, or entries of the gallery.

import * as api from "./api.js";
import { byId, element } from "./dom.js";

const [canvas, image, outline] = ["canvas", "picture", "box"].map(byId);
const CROP_ASPECT = 0.7; // a wider picture is taken for a frame, and waits for its box
const SMALLEST_DRAG = 6; // pixels on the screen
const KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HINTS = {
  none: "Drag a box round one person.",
  box: "Drag again for another person. Arrow keys move the box; with Shift they resize it.",
};

let file = null;
let stored = null; // { entries, name }
let box = null; // [x1, y1, x2, y2] in the picture's own pixels
let whole = false; // search with all of the picture when it has no box
let changed;
let settling;

export const storedQuery = () => stored;
export const awaitsBox = () => Boolean(file && !box && !whole);

/** The form fields that name the query, or null while there is none. */
export function queryFields() {
  if (stored) return { entries: stored.entries, pool: stored.entries.length > 1 };
  if (file && box) return { frame: file, boxes: JSON.stringify([box]) };
  return file && whole ? { images: file } : null;
}

export function queryPhoto() {
  const [x1, y1, x2, y2] = box ?? [0, 0, image.naturalWidth, image.naturalHeight];
  const cut = element("canvas", { width: 288, height: 576 });
  const scale = Math.min(cut.width / (x2 - x1), cut.height / (y2 - y1));
  const [width, height] = [(x2 - x1) * scale, (y2 - y1) * scale];
  const at = [(cut.width - width) / 2, (cut.height - height) / 2, width, height];
  if (image.naturalWidth) cut.getContext("2d").drawImage(image, x1, y1, x2 - x1, y2 - y1, ...at);
  return element("span", { className: "photo" }, cut);
}

export async function useFile(chosen) {
  if (!(await show(chosen))) {
    clearQuery();
    throw new Error(`${chosen.name} is not a picture that this browser can show.`);
  }
  [file, stored, box] = [chosen, null, null];
  whole = image.naturalWidth / image.naturalHeight <= CROP_ASPECT;
  update();
}

export async function useEntries(entries, name) {
  await show(await api.picture(`entries/${entries[0]}`).catch(() => new Blob()));
  [file, stored, box] = [null, { entries, name }, null];
  update();
}

export function clearQuery() {
  file = stored = box = null;
  URL.revokeObjectURL(image.src);
  image.removeAttribute("src");
  update();
}

async function show(blob) {
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
  return image.decode().then(() => true, () => false);
}

function update() {
  clearTimeout(settling);
  const shown = Boolean(file || stored);
  const aspect = image.naturalWidth / image.naturalHeight;
  canvas.style.setProperty("--aspect", aspect);
  byId("search").classList.toggle("with-frame", Boolean(file) && aspect > CROP_ASPECT);
  byId("drop").hidden = shown;
  byId("hint").hidden = !shown;
  byId("stage").hidden = !shown || !aspect;
  byId("choose").classList.toggle("primary", !shown);
  byId("toggle-box").hidden = !file;
  byId("toggle-box").textContent = box ? "Use whole picture" : "Add box";
  byId("hint").textContent = stored?.name ?? (box ? HINTS.box : HINTS.none);
  draw();
  changed();
}

function draw() {
  outline.hidden = !box;
  if (!box) return;
  const [x1, y1, x2, y2] = box.map((value, at) => (100 * value) / extent(at));
  const style = { left: `${x1}%`, top: `${y1}%`, width: `${x2 - x1}%`, height: `${y2 - y1}%` };
  Object.assign(outline.style, style);
}

const extent = (at) => (at % 2 ? image.naturalHeight : image.naturalWidth);
const clamp = (value, low, high) => Math.round(Math.min(Math.max(value, low), high));

function pointAt({ clientX, clientY }) {
  const { left, top, width, height } = image.getBoundingClientRect();
  const shares = [(clientX - left) / width, (clientY - top) / height];
  return shares.map((share, at) => clamp(share * extent(at), 0, extent(at)));
}

function drag(start) {
  if (!file || start.button) return;
  const [before, [x, y]] = [box, pointAt(start)];
  canvas.setPointerCapture(start.pointerId);
  canvas.onpointermove = (now) => {
    const moved = Math.min(...["clientX", "clientY"].map((to) => Math.abs(now[to] - start[to])));
    const [u, v] = pointAt(now);
    const drawn = [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)];
    box = moved >= SMALLEST_DRAG && x !== u && y !== v ? drawn : before;
    draw();
  };
  canvas.onpointerup = canvas.onpointercancel = () => {
    canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
    if (box !== before) update();
    outline.focus({ preventScroll: true });
  };
}

function nudge(event) {
  if (!KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key].forEach((direction, at) => {
    const step = direction * Math.max(1, Math.round(extent(at) / 100));
    const size = box[at + 2] - box[at];
    if (!event.shiftKey) box[at] = clamp(box[at] + step, 0, extent(at) - size);
    box[at + 2] = clamp(box[at] + size + (event.shiftKey ? step : 0), box[at] + 1, extent(at));
  });
  draw();
  clearTimeout(settling);
  settling = setTimeout(update, 350);
}

function toggleBox() {
  const [width, height] = [extent(0), extent(1)];
  const half = Math.min(width / 4, height / 10);
  const middle = [width / 2 - half, height / 4, width / 2 + half, (3 * height) / 4];
  [box, whole] = box ? [null, true] : [middle.map(Math.round), whole];
  update();
  outline.focus();
}

export function startQuery(onChange) {
  changed = onChange;
  canvas.onpointerdown = drag;
  outline.onkeydown = nudge;
  byId("toggle-box").onclick = toggleBox;
}
