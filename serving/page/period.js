// A period, typed as two dates that may each have a time.

import { element, field } from "./dom.js";

const ENDS = { since: "From", until: "Until" };

export const periodFields = () =>
  Object.entries(ENDS).map(([end, label]) => {
    const time = element("input", { name: `${end}_time`, type: "time", ariaLabel: `${label}, time of day` });
    return element("div", { className: "moment" }, field(label, { name: `${end}_date`, type: "date" }), time);
  });

function momentOf(form, end) {
  const [date, time] = ["date", "time"].map((part) => form.elements[`${end}_${part}`]);
  if (date.validity.badInput || time.validity.badInput) throw new Error(`${ENDS[end]} is only partly filled in.`);
  if (!date.value && time.value) throw new Error(`${ENDS[end]} has a time, but no date.`);
  if (!date.value) return null;
  const moment = new Date(`${date.value}T${time.value || "00:00"}`);
  if (!(moment >= 0)) throw new Error(`${ENDS[end]} must be in a year from 1970 to 9999.`);
  if (end === "until" && !time.value) moment.setDate(moment.getDate() + 1);
  return moment.toISOString();
}

/** In UTC. A date alone means all of that day. It throws what is wrong with the fields. */
export function periodOf(form) {
  const [since, until] = Object.keys(ENDS).map((end) => momentOf(form, end));
  if (since && until && since >= until) throw new Error("From must be before Until.");
  return { since, until };
}

/** A form's values, as the history can keep them. */
export const valuesOf = (form) => [...new FormData(form)].filter(([, value]) => value);

export function restore(form, values) {
  for (const input of form.querySelectorAll("input")) {
    const own = values.filter(([name]) => name === input.name).map(([, value]) => value);
    if (input.type === "checkbox") input.checked = own.includes(input.value);
    else if (input.value !== (own[0] ?? "")) input.value = own[0] ?? ""; // or typing would be cut short
  }
}

/** A partly filled date fires no change, so leaving one counts as a change too. */
export function onEdit(form, edited) {
  form.onchange = edited;
  form.addEventListener("focusout", ({ target }) => target.validity?.badInput && edited());
  form.onsubmit = (event) => event.preventDefault();
}
