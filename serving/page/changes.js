// The dialogs that change the gallery. After each, "gallery" is announced on the document.

import * as api from "./api.js";
import { ask } from "./dialog.js";
import { element, field, quiet, toast } from "./dom.js";
import { counted, nameOf, utcOf, zone } from "./words.js";

const NAME = { name: "name", required: true, maxLength: 256, dir: "auto" };

const announce = (erased = false) =>
  document.dispatchEvent(new CustomEvent("gallery", { detail: { erased } }));

export async function enrol(fields, picture) {
  const camera = field("Camera (optional)", { name: "camera", maxLength: 256 });
  camera.lastChild.setAttribute("list", "known-cameras");
  const inputs = element(
    "div",
    { className: "fields" },
    field("Name", NAME),
    quiet("A name that is already enrolled gains this picture."),
    camera,
    field(`Taken at (optional, ${zone})`, { name: "time", type: "datetime-local" }),
  );
  const enrolled = await ask({
    title: "Enrol this person",
    body: element("div", { className: "details" }, picture, inputs),
    submit: "Enrol",
    action: (values) => api.upload("enroll", { ...fields, ...values, time: utcOf(values.time) }),
  });
  if (!enrolled) return;
  announce();
  const person = await api.get(`people/${enrolled.person}`);
  toast(`Enrolled. ${nameOf(person)} has ${counted(person.entries, "picture")}.`);
}

export async function rename(person) {
  const asked = ask({
    title: `Rename ${nameOf(person)}`,
    body: field("Name", { ...NAME, value: person.name ?? "" }),
    submit: "Rename",
    action: ({ name }) => api.post("rename", { who: person.person, name }),
  });
  document.activeElement.select();
  if (await asked) announce();
}

async function erase(title, warning, submit, action) {
  const body = element("p", {}, `${warning} This cannot be undone.`);
  const erasure = await ask({ title, body, submit, action, danger: true });
  if (!erasure) return false;
  const done = `Erased ${counted(erasure.entries, "picture")}.`;
  announce(true);
  if (erasure.sources.length) {
    const files = element("ul", {}, erasure.sources.map((source) => element("li", {}, source)));
    const note = element("p", {}, "These files still exist, and would bring them back if they were added again:");
    ask({ title: done, body: [note, files], cancel: "Close", wide: true });
  } else {
    toast(done);
  }
  return true;
}

export const forget = (person) =>
  erase(
    `Forget ${nameOf(person)}?`,
    `This erases the person and their ${counted(person.entries, "picture")} from the gallery.`,
    "Forget",
    () => api.post("forget", { who: person.person }),
  );

export const erasePicture = (entry) =>
  erase(
    "Erase this picture?",
    "It is erased from the gallery, and so is a person who has no other.",
    "Erase",
    () => api.post("erase", { entries: [entry.entry] }),
  );
