// Finding a name however it is typed, and turning what was typed into a person.

import * as api from "./api.js";
import { insist } from "./dialog.js";
import { element, field } from "./dom.js";

const OFFERED = 20;
const LETTERS = [..."abcdefghijklmnopqrstuvwxyz", "ss", "ae", "oe"];
const alike = new Intl.Collator("en", { sensitivity: "base" }); // it knows ł and ø, which have no marks to strip
const folded = new Map();

function foldLetter(letter) {
  if (!folded.has(letter)) folded.set(letter, LETTERS.find((plain) => !alike.compare(plain, letter)) ?? letter);
  return folded.get(letter);
}

const fold = (text) =>
  text.normalize("NFKD").toLowerCase().replace(/[\p{M}\p{P}`ʻʼ]/gu, "").replace(/\P{ASCII}/gu, foldLetter);

/** A test for names that hold each word of `typed`, in any order. */
export function nameFinder(typed) {
  const words = typed.split(/[\s,-]+/).map(fold);
  return (name) => {
    const plain = fold(name).replaceAll(" ", "");
    return words.every((word) => plain.includes(word));
  };
}

export const namedPeople = async (signal) => (await api.list("people", { named: true }, signal)).items;

/** A field that offers the known names. */
export function nameField(label, properties = {}) {
  const made = field(label, { name: "name", required: true, maxLength: 256, dir: "auto", ...properties });
  const [input, offers] = [made.lastChild, element("datalist", { id: "known-names" })];
  const known = namedPeople().catch(() => []); // submitting says what is wrong
  input.setAttribute("list", offers.id);
  input.oninput = async () => {
    const names = (await known).map(({ name }) => name).filter(nameFinder(input.value));
    offers.replaceChildren(...names.slice(0, OFFERED).map((value) => element("option", { value })));
  };
  return element("div", {}, made, offers);
}

const spelling = (name) => name.normalize("NFKC").toLowerCase().replace(/\s/g, "");

/** Who has this name, or null for a new one. It asks if only case or spaces differ from another's. */
export async function whoIs(typed, besides) {
  const name = typed.trim().normalize("NFC");
  const near = (await namedPeople()).filter((one) => one.person !== besides && spelling(one.name) === spelling(name));
  const exact = near.find((one) => one.name === name);
  if (exact || !near.length) return exact ?? null;
  const choice = (text, value) =>
    element("label", { className: "choice" }, element("input", { type: "radio", name: "who", value, checked: !value }), text);
  return insist({
    title: `Is this ${near[0].name}?`,
    body: [...near.map((one, at) => choice(`Yes, ${one.name}`, at)), choice(`No, another person named ${name}`, -1)],
    submit: "Continue",
    action: ({ who }) => near[who] ?? null,
  });
}

/** As `whoIs`, and someone with no name can be given by their number. */
export async function whoIsOrNumber(typed, besides) {
  const number = typed.match(/^\s*(?:person\s*|#)?(\d+)\s*$/i)?.[1];
  return (await whoIs(typed, besides)) ?? (number ? api.get(`people/${number}`) : null);
}
