// Exporting entries as a report.

import * as api from "./api.js";
import { ask } from "./dialog.js";
import { element, field, quiet, save } from "./dom.js";
import { counted, zone } from "./words.js";

const MOST = 200;
const FORMATS = {
  html: "A report, as one HTML file",
  zip: "The report, clips and a table, as a ZIP file",
  csv: "A table, as a CSV file",
};

/** `frame` is a picture of who was sought, if there is one. */
export function exportReport(entries, frame) {
  const chosen = entries.slice(-MOST).map(({ entry }) => entry);
  const choice = ([value, text], at) =>
    element("label", { className: "choice" }, element("input", { type: "radio", name: "format", value, checked: !at }), text);
  return ask({
    title: `Export ${chosen.length < entries.length ? "the newest " : ""}${counted(chosen.length, "sighting")}`,
    body: [
      field("Title", { name: "title", value: "Sightings", required: true, maxLength: 256, dir: "auto" }),
      ...Object.entries(FORMATS).map(choice),
      quiet(`Times are in ${zone}. The frames and clips show bystanders too.`),
    ],
    submit: "Export",
    async action({ title, format }) {
      const { body } = await api.form("report", { entries: chosen, frame, title, format, zone }, { kind: "footage" });
      save(body, `sightings.${format}`);
    },
  });
}
