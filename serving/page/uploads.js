// The pictures that were searched with, for Back and for a reload. They last as long as the tab.

import { newId } from "./steps.js";

const RECENT = 20;
const ROOM = 3_000_000; // bytes: as text, that leaves some of the five million characters of sessionStorage
const files = new Map();

export function keep(file) {
  const id = newId();
  files.set(id, file);
  if (files.size > RECENT) files.delete(files.keys().next().value);
  return id;
}

function store(id, file) {
  const reader = new FileReader();
  sessionStorage.removeItem("upload");
  reader.onload = () => sessionStorage.setItem("upload", JSON.stringify([id, file.name, reader.result.split(",").pop()]));
  if (file.size <= ROOM) reader.readAsDataURL(file);
}

/** The one that was asked for last is the one that outlasts a reload. */
export function kept(id) {
  const [last, name, text] = JSON.parse(sessionStorage.getItem("upload")) ?? [];
  if (!files.has(id)) {
    if (last !== id) throw new Error("Choose the picture again. A reload keeps only the one on show, if it is under 3 MB.");
    files.set(id, new File([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))], name));
  }
  if (last !== id) store(id, files.get(id));
  return files.get(id);
}
