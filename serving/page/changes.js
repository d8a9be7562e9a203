// The dialogs that add to the gallery, or put its people right.

import * as api from "./api.js";
import { ask, insist } from "./dialog.js";
import { element, field, quiet, toast } from "./dom.js";
import { nameField, whoIs, whoIsOrNumber } from "./names.js";
import { entryPhoto, figure, photo } from "./photo.js";
import { announce } from "./watch.js";
import { counted, nameOf, utcOf, zone } from "./words.js";

const NAME_OR_NUMBER = "Name, or a person's number";

let calibrated = false;

const portrait = (person) => figure(photo(`people/${person.person}`), nameOf(person));
const sideBySide = (...parts) => element("div", { className: "details" }, ...parts);

/** For a dialog that shows someone: whether they are still there, under that name. */
export const unchanged = (person) => async () => (await api.current(`people/${person.person}`))?.name === person.name;

/** Ask before a picture joins someone whom it does not look like. */
async function checkLikeness(query, picture, person) {
  if (!calibrated) return;
  const [best] = (await api.upload("search", { ...query, people: person.person, k: 1 })).matches[0];
  if (!best || best.confident) return;
  await insist({
    title: `This does not look like ${nameOf(person)}`,
    body: sideBySide(figure(picture(), "This picture"), figure(entryPhoto(best), "Their most alike")),
    submit: "Add it anyway",
    danger: true,
  });
}

const store = (query, more) => api.upload("enroll", { ...query, ...more, once: true }, { kind: "change" });

async function reportEnrolled(id) {
  announce();
  const person = await api.get(`people/${id}`);
  toast(`Enrolled. ${nameOf(person)} has ${counted(person.entries, "picture")}.`);
}

/** `picture()` draws what `query` holds. */
export async function enrol(query, picture) {
  const camera = field("Camera (optional)", { name: "camera", maxLength: 256 });
  camera.lastChild.setAttribute("list", "known-cameras");
  const inputs = element(
    "div",
    { className: "fields" },
    nameField("Name"),
    quiet("A name that is already enrolled gains this picture."),
    camera,
    field(`Taken at (optional, ${zone})`, { name: "time", type: "datetime-local" }),
  );
  const enrolled = await ask({
    title: "Enrol this person",
    body: sideBySide(picture(), inputs),
    submit: "Enrol",
    async action({ name, camera, time }) {
      const known = await whoIs(name);
      if (known) await checkLikeness(query, picture, known);
      return store(query, { ...(known ? { person: known.person } : { name }), camera, time: utcOf(time) });
    },
  });
  if (enrolled) await reportEnrolled(enrolled.person);
}

export async function addPictures(person) {
  const files = field("Pictures, each cut close round them", { type: "file", multiple: true, required: true });
  async function add(frame) {
    const { body, size, isScene } = await api.preview(frame);
    if (isScene) throw new Error(`${frame.name} is a whole scene. Pick the person in it under Search, and enrol them.`);
    const query = { frame, boxes: JSON.stringify([[0, 0, ...size]]) };
    const picture = () => element("span", { className: "photo" }, element("img", { src: URL.createObjectURL(body), alt: "" }));
    await checkLikeness(query, picture, person);
    await store(query, { person: person.person });
  }
  const added = await ask({
    title: `Add pictures of ${nameOf(person)}`,
    body: files,
    submit: "Add",
    holds: unchanged(person),
    async action() {
      let done = 0;
      for (const frame of files.lastChild.files) {
        await add(frame).catch((error) => {
          throw done ? new Error(`Added ${counted(done, "picture")}, and then at ${frame.name}: ${error.message}`) : error;
        });
        done++;
      }
      return true;
    },
  });
  if (added) await reportEnrolled(person.person);
}

const confirmMerge = (person, into) =>
  insist({
    title: `Merge ${nameOf(person)} into ${nameOf(into)}?`,
    body: [sideBySide(portrait(person), portrait(into)), element("p", {}, "They become one person, with all the pictures.")],
    submit: "Merge",
    danger: true,
    action: () => api.post("merge", { who: person.person, into: into.person }),
  });

/** Resolves to who they are afterwards, which is someone else if they were merged. */
export async function rename(person) {
  const asked = ask({
    title: `${person.name ? "Rename" : "Name"} ${nameOf(person)}`,
    body: nameField("Name", { value: person.name ?? "" }),
    submit: "Save",
    holds: unchanged(person),
    async action({ name }) {
      const other = await whoIs(name, person.person);
      return other ? confirmMerge(person, other) : api.post("rename", { who: person.person, name });
    },
  });
  document.activeElement.select();
  return asked.finally(announce);
}

export const merge = (person) =>
  ask({
    title: `Who else is ${nameOf(person)}?`,
    body: nameField(NAME_OR_NUMBER),
    submit: "Continue",
    holds: unchanged(person),
    async action({ name }) {
      const into = await whoIsOrNumber(name, person.person);
      if (!into || into.person === person.person) throw new Error("Nobody else has that name or number.");
      return confirmMerge(person, into);
    },
  }).finally(announce);

export const movePicture = (entry) =>
  ask({
    title: "Whose picture is this?",
    body: [
      nameField(NAME_OR_NUMBER, { required: false }),
      quiet("A new name makes a new person. Leave it empty for nobody. Someone left with no picture is removed."),
    ],
    submit: "Move",
    async action({ name }) {
      const known = name.trim() && (await whoIsOrNumber(name));
      if (known) await checkLikeness({ entries: entry.entry }, () => entryPhoto(entry), known);
      return api.post("assign", { entries: [entry.entry], who: known?.person ?? (name.trim() || null), new: known === null });
    },
  }).finally(announce);

export function startChanges(info) {
  ({ calibrated } = info);
}
