// The box on the query's picture: dragged out, or moved by the keyboard.

import { byId } from "./dom.js";

const [canvas, outline] = ["canvas", "box"].map(byId);
const SMALLEST_DRAG = 6; // pixels on the screen
const KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

let size = null; // of the picture, in its own pixels; null if it takes no box
let box = null; // [x1, y1, x2, y2] in those pixels
let given;
let chosen;
let settling;

const clamp = (value, low, high) => Math.round(Math.min(Math.max(value, low), high));

export function place(shape, corners, within) {
  const [x1, y1, x2, y2] = corners.map((value, at) => (100 * value) / within[at % 2]);
  Object.assign(shape.style, { left: `${x1}%`, top: `${y1}%`, width: `${x2 - x1}%`, height: `${y2 - y1}%` });
  return shape;
}

function draw() {
  outline.hidden = !box;
  if (box) place(outline, box, size);
}

/** Given the same again, as by a refresh, it leaves a box that is being moved alone. */
export function drawBox(within, corners) {
  if (within === size && corners === given) return;
  clearTimeout(settling);
  [size, given, box] = [within, corners, within && corners ? [...corners] : null];
  draw();
  if (box && document.activeElement === byId("toggle-box")) outline.focus({ preventScroll: true });
}

export function middleBox([width, height]) {
  const half = Math.min(width / 4, height / 10);
  return [width / 2 - half, height / 4, width / 2 + half, (3 * height) / 4].map(Math.round);
}

function pointAt({ clientX, clientY }) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  const shares = [(clientX - left) / width, (clientY - top) / height];
  return shares.map((share, at) => clamp(share * size[at], 0, size[at]));
}

function drag(start) {
  if (!size || start.button || (start.pointerType === "touch" && !canvas.classList.contains("drawing"))) return;
  const [before, [x, y], listening] = [box, pointAt(start), new AbortController()];
  const on = (type, listener) => window.addEventListener(type, listener, { signal: listening.signal });
  on("pointermove", (now) => {
    const moved = Math.min(...["clientX", "clientY"].map((to) => Math.abs(now[to] - start[to])));
    const [u, v] = pointAt(now);
    const drawn = [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)];
    box = moved >= SMALLEST_DRAG && x !== u && y !== v ? drawn : before;
    if (box !== before) canvas.setPointerCapture(start.pointerId); // or it could end as a click on a person
    draw();
  });
  for (const type of ["pointerup", "pointercancel"]) {
    on(type, () => {
      listening.abort();
      if (box === before) return;
      canvas.classList.remove("drawing");
      outline.focus({ preventScroll: true });
      chosen(box, { reveal: true });
    });
  }
}

function nudge(event) {
  if (!KEYS[event.key] || event.altKey) return;
  event.preventDefault();
  KEYS[event.key].forEach((direction, at) => {
    const step = direction * Math.max(1, Math.round(size[at] / 100));
    const side = box[at + 2] - box[at];
    if (!event.shiftKey) box[at] = clamp(box[at] + step, 0, size[at] - side);
    box[at + 2] = clamp(box[at] + side + (event.shiftKey ? step : 0), box[at] + 1, size[at]);
  });
  draw();
  clearTimeout(settling);
  settling = setTimeout(settle, 350);
}

function settle() {
  clearTimeout(settling);
  if (box && String(box) !== String(given)) chosen(box, { replace: true });
}

/** `onChoice(box, how)` is called with each new box. */
export function startBox(onChoice) {
  chosen = onChoice;
  canvas.onpointerdown = drag;
  outline.onkeydown = nudge;
  outline.onblur = settle;
}
