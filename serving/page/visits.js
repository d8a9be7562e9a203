import * as api from "./api.js";
import { banner, byId, differences, element, failure, latestOnly, quiet, save, working } from "./dom.js";
import { onEdit, periodFields, periodOf, restore, valuesOf } from "./period.js";
import { photo } from "./photo.js";
import { amend } from "./steps.js";
import { counted, dayOf, lengthOf, momentOf, nameOf, zone } from "./words.js";

const STEP = 100;
const form = byId("visits-form");
const [fresh, isNews] = [latestOnly(), differences()];

let visits;
let shown = STEP;

const asked = () => ({ ...periodOf(form), zone, min_seconds: form.elements.min_seconds.value });
const panel = (title, ...parts) => element("div", { className: "panel" }, element("h2", {}, title), ...parts);

function table(title, header, rows) {
  const row = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  const made = element("table", {}, row("th", header), rows.map((cells) => row("td", cells)));
  return rows.length > 0 && panel(title, element("div", { className: "table" }, made));
}

function chart({ intervals, every }) {
  const most = intervals.reduce((high, { people }) => Math.max(high, people), 0);
  const timeOf = ({ start }) => (every === "day" ? dayOf : momentOf)(start);
  const bar = (interval) => {
    const title = `${timeOf(interval)}: ${counted(interval.people, "person", "people")}`;
    const made = element("li", { title, ariaLabel: title });
    made.style.height = `${(100 * interval.people) / most}%`;
    return made;
  };
  const ends = [...new Set([intervals[0], intervals.at(-1)])].map((one) => quiet(timeOf(one)));
  const bars = element("ol", { className: "bars" }, intervals.map(bar));
  return panel(`In view each ${every}: up to ${counted(most, "person", "people")}`, bars, element("div", { className: "row spread" }, ends));
}

const visitorRow = (one) => [
  photo(`people/${one.person}`),
  element("a", { href: `#/person/${one.person}`, dir: "auto" }, nameOf(one)),
  momentOf(one.first),
  momentOf(one.last),
  lengthOf(one.seconds),
  String(one.visits),
  one.cameras.join(" → "),
];

function render() {
  const { people, visitors, median_seconds: median, moves, intervals, notes } = visits;
  const facts = `${visitors ? `Median time in view: ${lengthOf(median)}. ` : ""}Times are in ${zone}.`;
  const caution = "People are told apart by clothes and build, so someone briefly hidden may count again.";
  const title = counted(visitors, "person", "different people");
  byId("visits-summary").replaceChildren(banner("", title, facts, [visitors && caution, ...notes].filter(Boolean).map(quiet)));
  const parts = [
    intervals.length > 0 && chart(visits),
    table("From camera to camera", ["From", "To", "People", "Moves"], moves.map((move) => Object.values(move).map(String))),
    table("Who came", ["", "Person", "First seen", "Last seen", "In view", "Visits", "Cameras"], people.slice(0, shown).map(visitorRow)),
  ];
  byId("visits-counts").replaceChildren(...parts.filter(Boolean));
  byId("visits-csv").hidden = !visitors;
  byId("more-visitors").hidden = shown >= visitors;
}

function tell(message) {
  isNews(null);
  byId("visits-summary").replaceChildren(message);
  byId("visits-counts").replaceChildren();
  byId("visits-csv").hidden = byId("more-visitors").hidden = true;
}

export async function refreshVisits() {
  const signal = fresh();
  try {
    visits = await api.get("visits", asked(), signal);
    if (isNews(visits)) render();
  } catch (error) {
    if (!signal.aborted) tell(failure("Visits cannot be counted", error, showVisits));
  }
}

export function showVisits() {
  shown = STEP;
  restore(form, history.state.period ?? valuesOf(form));
  tell(working("Counting…"));
  return refreshVisits();
}

export function startVisits() {
  byId("visits-period").prepend(...periodFields());
  onEdit(form, () => {
    amend({ period: valuesOf(form) });
    showVisits();
  });
  byId("more-visitors").onclick = () => {
    shown += STEP;
    render();
  };
  byId("visits-csv").onclick = async () => save(await api.file("visits", asked(), { headers: { Accept: "text/csv" } }), "visits.csv");
}
