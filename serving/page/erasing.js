// The dialogs that erase.

import * as api from "./api.js";
import { unchanged } from "./changes.js";
import { ask } from "./dialog.js";
import { element, quiet, toast } from "./dom.js";
import { entryPhoto } from "./photo.js";
import { announce } from "./watch.js";
import { cameraOf, counted, nameOf } from "./words.js";

const MOST_OFFERED = 100;

const warning = (text) => element("p", {}, `${text} This cannot be undone.`);

async function erase(question) {
  const erasure = await ask({ ...question, danger: true });
  if (!erasure) return null;
  announce();
  return erasure;
}

export function reportErasure({ entries, sources }) {
  const done = `Erased ${counted(entries, "picture")}.`;
  if (!sources.length) return toast(done);
  const files = element("ul", {}, sources.map((source) => element("li", {}, source)));
  const note = element("p", {}, "These files still exist, and would bring them back if they were added again:");
  return ask({ title: done, body: [note, files], cancel: "Close", wide: true });
}

/** `query` searches with their own pictures. */
async function unnamedSightings(person, query) {
  if (!query.entries.length) return [];
  const [found] = (await api.upload("search", { ...query, named: false, k: MOST_OFFERED })).matches;
  return found.filter((match) => match.confident && match.person !== person.person);
}

function offer(match) {
  const box = element("input", { type: "checkbox", name: match.entry });
  return element("label", { className: "offered" }, entryPhoto(match), box, cameraOf(match));
}

/** `ready()` is called once what would be erased is known, or cannot be. */
export async function forget(person, query, ready) {
  const extent = async () => (await api.get(`people/${person.person}/erasure`)).entries;
  const wording = (count) => `This erases the person and ${counted(count, "picture")} from the gallery.`;
  const [count, sightings] = await Promise.all([extent(), unnamedSightings(person, query)]).finally(ready);
  const shown = element("div", {}, warning(wording(count)));
  const offers = sightings.length > 0 && [
    quiet("These pictures have no name, and look like them. Tick any that should go too."),
    element("div", { className: "row offers" }, sightings.map(offer)),
  ];
  const erasures = []; // of every try, since one may fail half-way
  return erase({
    title: `Forget ${nameOf(person)}?`,
    body: [shown, offers].flat(),
    submit: "Forget",
    wide: Boolean(offers),
    async holds() {
      if (!(await unchanged(person)())) return false;
      shown.replaceChildren(warning(wording(await extent())));
      return true;
    },
    async action(ticked) {
      const entries = Object.keys(ticked).map(Number);
      if (entries.length) erasures.push(await api.post("erase", { entries }));
      erasures.push(await api.post("forget", { who: person.person }));
      const sources = [...new Set(erasures.flatMap((one) => one.sources))];
      return { entries: erasures.reduce((sum, one) => sum + one.entries, 0), sources };
    },
  });
}

export async function erasePicture(entry) {
  const erasure = await erase({
    title: "Erase this picture?",
    body: warning("It is erased from the gallery, and so is a person who has no other."),
    submit: "Erase",
    action: () => api.post("erase", { entries: [entry.entry] }),
  });
  if (erasure) reportErasure(erasure);
}
