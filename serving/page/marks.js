// The matches of a query that the operator has confirmed or rejected. They last as long as the tab.

import * as api from "./api.js";

let slot;
let marks = {}; // by entry

export const markOf = ({ entry }) => marks[entry] ?? null;
export const marked = (value) => Object.keys(marks).filter((entry) => marks[entry] === value).map(Number);

export function useMarksOf(query) {
  slot = `marks ${query}`;
  marks = JSON.parse(sessionStorage.getItem(slot)) ?? {};
}

export function setMark(entries, value) {
  for (const entry of entries) marks[entry] = value ?? undefined;
  sessionStorage.setItem(slot, JSON.stringify(marks));
}

/** As they are now, and without those that have been erased. */
export async function confirmedEntries(signal) {
  const found = await Promise.all(marked("confirmed").map((entry) => api.current(`entries/${entry}`, signal)));
  return found.filter(Boolean);
}
