// What is searched for: a picture with perhaps a box on it, or entries of the gallery.

import * as api from "./api.js";
import { drawBox, middleBox, place, startBox } from "./box.js";
import { byId, element } from "./dom.js";
import { aspectOf } from "./photo.js";
import { newId } from "./steps.js";
import { keep, kept } from "./uploads.js";

const [canvas, image] = ["canvas", "picture"].map(byId);
const POOLED = 32; // pictures of the gallery in one query, at most
const ROOMY = 240; // pixels across, from which even an upright picture may show several people
const HINTS = {
  none: "Drag a box round one person.",
  found: "Choose a person, or drag a box round one.",
  box: "Drag again for another person. Arrow keys move the box; with Shift they resize it.",
};

let query = {}; // { id, upload, box, whole } or { id, entries, about }
let shown = null; // { of, file, size, isScene, people }
let changed;
let becameScene;
let mostPooled;

export const awaitsBox = () => Boolean(shown?.file && shown.isScene && !query.box && !query.whole);

// Marks go by the ID, so a box that is only adjusted keeps it.
const change = (next, how) => changed({ ...next, id: how?.replace ? query.id : newId() }, how);
const choose = (box, how) => change({ upload: query.upload, box, whole: !box }, how);

export const searchWithFile = (file) => change({ upload: keep(file) }, { reveal: true });
export const searchWith = (entries, about) => change({ entries, about }, { reveal: true, focus: true });

/** The newest, as clothes change. Feature maps cannot be pooled, so a matcher takes one. */
export const newestOf = (entries) => entries.slice(-mostPooled).reverse().map(({ entry }) => entry);
export const fieldsOfEntries = (entries) => ({ entries, pool: entries.length > 1 });

/** The form fields that name the query, joined by `confirmed` entries, or null while there is none. */
export function queryFields(confirmed = []) {
  if (!shown || awaitsBox()) return null;
  const more = mostPooled > 1 ? newestOf(confirmed) : [];
  if (query.entries) return fieldsOfEntries([...new Set([...query.entries, ...more])]);
  const own = { frame: shown.file, boxes: JSON.stringify([query.box ?? [0, 0, ...shown.size]]) };
  return more.length ? { ...own, entries: more, pool: true } : own;
}

function cut() {
  const [x1, y1, x2, y2] = query.box ?? [0, 0, ...shown.size];
  const scale = 576 / Math.max(x2 - x1, y2 - y1);
  const made = element("canvas", { width: Math.ceil((x2 - x1) * scale), height: Math.ceil((y2 - y1) * scale) });
  const whole = [-x1, -y1, ...shown.size].map((value) => value * scale);
  if (image.naturalWidth) made.getContext("2d").drawImage(image, ...whole);
  return made;
}

export const queryPhoto = () => element("span", { className: "photo" }, shown && cut());
export const queryFile = () => new Promise((done) => (image.naturalWidth ? cut().toBlob(done) : done(null)));

async function read({ upload, entries }, signal) {
  const file = upload && kept(upload);
  if (file) return { ...(await api.preview(file, signal)), file };
  const entry = await api.get(`entries/${entries[0]}`, {}, signal);
  const body = await api.file(`entries/${entries[0]}/thumbnail`, {}, { signal }).catch(() => null);
  return { body, size: [aspectOf(entry) ?? 0.5, 1] };
}

/** Without a detector the operator draws the box, so a failure here is only a hint. */
async function findPeople(scene) {
  try {
    scene.people = (await api.upload("detect", { frame: scene.file }, { kind: "footage" })).boxes;
  } catch (error) {
    scene.hint = `${HINTS.none} ${error.message}`;
  }
  // Its shape may be a crop's, but whoever a crop shows fills most of its height.
  const isWide = !scene.isScene && scene.people?.length && scene.people.every(([, top, , bottom]) => bottom - top < scene.size[1] / 2);
  scene.isScene ||= Boolean(isWide);
  if (scene !== shown) return;
  draw();
  if (isWide && awaitsBox()) becameScene();
}

export function hideQuery() {
  shown = null;
  URL.revokeObjectURL(image.src);
  image.removeAttribute("src");
  draw();
}

export async function showQuery(next, signal) {
  query = next;
  const of = query.upload ?? query.entries?.[0];
  if (of !== shown?.of) hideQuery();
  if (of && !shown) {
    const { body, ...facts } = await read(query, signal);
    signal.throwIfAborted();
    if (body) image.src = URL.createObjectURL(body);
    if (body) await image.decode();
    signal.throwIfAborted();
    shown = { of, ...facts };
    if (shown.size[0] >= ROOMY) findPeople(shown);
  }
  draw();
}

function drawPeople(people, size) {
  const button = (box, at) => {
    const onclick = () => choose(box, { reveal: true });
    return place(element("button", { ariaLabel: `Person ${at + 1} from the left`, onclick }), box, size);
  };
  const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);
  const buttons = people.map(button);
  const bySize = people.toSorted((a, b) => area(b) - area(a)); // so that nobody is covered by a nearer one
  people.forEach((box, at) => (buttons[at].style.zIndex = 1 + bySize.indexOf(box)));
  if (byId("found").children.length !== people.length) byId("found").replaceChildren(...buttons);
}

function draw() {
  const { file, size = [1, 1], people = [], hint } = shown ?? {};
  canvas.style.setProperty("--aspect", size[0] / size[1]);
  byId("search").classList.toggle("with-frame", size[0] >= ROOMY);
  byId("drop").hidden = Boolean(shown);
  byId("hint").hidden = !shown;
  byId("stage").hidden = !shown || !image.src;
  byId("choose").classList.toggle("primary", !shown);
  byId("toggle-box").hidden = !file;
  byId("toggle-box").textContent = query.box ? "Use whole picture" : "Add box";
  byId("hint").textContent = query.about ?? (query.box ? HINTS.box : people.length ? HINTS.found : (hint ?? HINTS.none));
  drawPeople(people, size);
  drawBox(file && size, query.box);
}

function toggleBox() {
  canvas.classList.toggle("drawing", !query.box); // only then does a finger draw, and not scroll
  choose(query.box ? null : middleBox(shown.size));
}

/** `onChange(query, how)` is called with each new query, which is shown only by `showQuery`. */
export function startQuery(info, onChange, onScene) {
  [changed, becameScene] = [onChange, onScene];
  mostPooled = info.matcher ? 1 : Math.max(1, Math.min(POOLED, Math.floor(info.limits.images / 2)));
  startBox(choose);
  byId("toggle-box").onclick = toggleBox;
}
