import * as api from "./api.js";
import { groupedCards, groupsOf, rankedCards } from "./cards.js";
import { enrol } from "./changes.js";
import { showDetails } from "./details.js";
import { action, banner, byId, differences, element, failure, latestOnly, quiet, segments, working } from "./dom.js";
import * as marks from "./marks.js";
import { onEdit, periodFields, periodOf, restore, valuesOf } from "./period.js";
import { entryPhoto } from "./photo.js";
import * as query from "./query.js";
import { exportReport } from "./report.js";
import { amend, step } from "./steps.js";
import { timeline } from "./timeline.js";
import { onChange } from "./watch.js";
import { cameraOf, counted, momentOf, whyNot, zone } from "./words.js";

const FIRST = 30; // cards or groups shown; each "Show more" doubles them
const ASKED = 240; // at least, so that the count and the timeline go beyond what is shown
const MOST = 7680;
const EACH_CAMERA = 4;
const MOST_REJECTED = 256; // that steer the search; any more are only hidden
const filters = byId("filters");
const layouts = [...byId("layouts").querySelectorAll("button")];
const [fresh, isNews] = [latestOnly(), differences()];

let state = { query: {}, filters: [], layout: "people" }; // as the history keeps it
let searched; // the part of it that the results are of
let matches = [];
let confirmed = [];
let hasMore = false;
let asked = ASKED;
let shown = FIRST;
let cameras = [];
let canEnrol = false;

const say = (...parts) => byId("verdict").replaceChildren(banner(...parts));
const go = (changes, how) => step("#/search", { search: { ...state, ...changes } }, how);
const filtered = (name) => state.filters.filter(([key]) => key === name).map(([, value]) => value);

function mark(entry, value) {
  marks.setMark([entry.entry], value);
  search({ quietly: true });
}

const open = (entry, all) => showDetails(entry, all, { picture: query.queryPhoto, markOf: marks.markOf, mark });

function renderFindings() {
  const rejected = marks.marked("rejected").length;
  const shot = (entry) => {
    const ariaLabel = `${cameraOf(entry)}, ${momentOf(entry.time)}`;
    return element("button", { className: "shot", ariaLabel, onclick: () => open(entry, confirmed) }, entryPhoto(entry));
  };
  byId("findings").hidden = !query.queryFields() || !(confirmed.length || rejected);
  byId("findings-title").textContent = `${counted(confirmed.length, "match", "matches")} confirmed`;
  byId("confirmed").replaceChildren(...confirmed.map(shot));
  byId("export").hidden = !confirmed.length;
  Object.assign(byId("unreject"), { hidden: !rejected, textContent: `Bring back ${rejected} rejected` });
}

function followed() {
  const lastRank = byId("last-rank").valueAsNumber;
  const chosen = [...confirmed, ...(lastRank > 0 ? matches.slice(0, lastRank) : matches.filter((match) => match.confident))];
  const none = "No match is confident. To follow the ones that look right to you, give the last one's rank.";
  return chosen.length ? timeline(chosen, open) : quiet(none);
}

function render() {
  const items = state.layout === "people" ? groupsOf(matches) : matches;
  const cards = () => (state.layout === "people" ? groupedCards : rankedCards)(items.slice(0, shown), open);
  const isTimeline = state.layout === "timeline";
  const isEmpty = !matches.length && !confirmed.length;
  for (const button of layouts) button.ariaPressed = button.value === state.layout;
  byId("layouts").hidden = isEmpty;
  byId("depth").hidden = !isTimeline;
  byId("matches").replaceChildren(isEmpty ? "" : isTimeline ? followed() : cards());
  byId("more-matches").hidden = !(isTimeline ? hasMore && matches[asked - 1]?.confident : hasMore || shown < items.length);
  renderFindings();
}

function filterNote(where) {
  const parts = [
    where.cameras.length && `cameras ${where.cameras.join(", ")}`,
    where.since && `from ${momentOf(where.since)}`,
    where.until && `before ${momentOf(where.until)}`,
  ].filter(Boolean);
  const note = `Searched only ${parts.join(", ")}.${where.since || where.until ? " Pictures of unknown time are hidden." : ""} `;
  return parts.length > 0 && element("span", {}, note, action("Search everything", () => filters.reset(), "link"));
}

function judge(nearest, where) {
  const confident = matches.filter((match) => match.confident);
  const spreadOver = new Set(confident.map((match) => match.camera).filter(Boolean)).size;
  const cutShort = confident.length >= asked ? "At least " : "";
  const kind = `${confirmed.length ? "more " : ""}confident match`;
  const count = cutShort + counted(confident.length, kind, `${kind}es`);
  const spread = spreadOver ? `${count} on ${counted(spreadOver, "camera")}` : count;
  const caution = "Matching goes by clothes and build, so check the pictures.";
  const note = filterNote(where);
  const next = !confirmed.length && "Open a result to confirm it, for a better search and a report.";
  const none = confirmed.length ? "No other confident match" : "No confident match";
  if (nearest?.confident) {
    const link = element("a", { href: `#/person/${nearest.person}` }, "Follow this person");
    say("good", `Looks like ${nearest.name}`, confident.length ? `${spread}. ${caution}` : caution, note, link);
  } else if (confident.length) {
    say("good", spread, next ? `${caution} ${next}` : caution, note);
  } else if (matches.length) {
    const why = (who, match) => element("span", { dir: "auto" }, `${who}: ${whyNot(match)}.`);
    const reasons = [matches[0] !== nearest && why("The first picture", matches[0]), nearest && why(`The nearest known person, ${nearest.name}`, nearest)];
    say("warn", none, "These are only the nearest pictures, and may all be other people.", reasons, next, note);
  } else {
    const why = note ? "No picture passes these filters." : "The gallery has no other pictures to compare.";
    say("warn", none, why, note);
  }
}

async function find(where, signal) {
  const sure = await marks.confirmedEntries(signal);
  const fields = { ...query.queryFields(sure), ...where, rejected: marks.marked("rejected").slice(-MOST_REJECTED) };
  const ask = async (more) => (await api.upload("search", { ...fields, ...more }, { signal })).matches[0];
  const isOpen = (match) => !marks.markOf(match);
  const nearestOf = (found) => {
    const theirs = found.filter((match) => isOpen(match) && match.name && match.reason !== "someone else is nearer");
    return theirs.find((match) => match.confident) ?? theirs[0];
  };
  const all = await ask({ k: asked, each_camera: EACH_CAMERA });
  const isCut = all.length >= asked; // and then unnamed pictures may have crowded the person out
  const nearest = nearestOf(all) ?? (isCut ? nearestOf(await ask({ k: FIRST, named: true })) : undefined);
  return { sure, nearest, found: all.filter(isOpen), isCut };
}

/** Show a message, and no results. */
function tell(message) {
  [matches, confirmed, hasMore] = [[], [], false];
  isNews(null);
  byId("verdict").replaceChildren(message);
  render();
}

function checkedFilters() {
  try {
    return { cameras: filtered("cameras"), ...periodOf(filters) };
  } catch (error) {
    return tell(banner("warn", "Check the filters", error.message));
  }
}

/** Old results go at once, unless it runs `quietly` because the same query may have other matches now. */
async function search({ quietly, reveal } = {}) {
  const signal = fresh();
  byId("enrol").hidden ||= !quietly;
  if (!quietly) tell(banner("", "Searching…", working("Waiting for the server")));
  try {
    await query.showQuery(state.query, signal);
    byId("enrol").hidden = !query.queryFields()?.frame || !canEnrol;
    if (query.awaitsBox()) return tell(banner("", "Pick the person", "This looks like a whole frame."));
    if (!query.queryFields()) return tell(banner("", "Matches appear here", "Drop, paste or choose a picture of the person."));
    const where = checkedFilters();
    if (!where) return;
    const { sure, nearest, found, isCut } = await find(where, signal);
    if (!isNews([sure, nearest, found, marks.marked("rejected")])) return;
    [matches, confirmed, hasMore] = [found, sure, isCut && asked < MOST];
    judge(nearest, where);
    render();
  } catch (error) {
    if (signal.aborted) return;
    const isErased = state.query.entries && [400, 404].includes(error.status);
    if (isErased) query.hideQuery();
    tell(isErased ? banner("warn", "The search cannot be repeated", error.message) : failure("The search failed", error, search));
  }
  const isBelow = byId("results").offsetTop > filters.offsetTop; // as on a phone
  if (reveal && isBelow) byId("results").scrollIntoView();
}

async function showMore() {
  const before = byId("matches").querySelectorAll(".card").length;
  const held = state.layout === "people" ? groupsOf(matches).length : matches.length;
  shown *= 2;
  if (hasMore && (shown > held || state.layout === "timeline")) {
    asked *= 2;
    await search({ quietly: true });
  }
  render();
  byId("matches").querySelectorAll(".card")[before]?.focus();
}

function renderCameras() {
  const names = [...new Set([...cameras, ...filtered("cameras")])];
  names.sort(new Intl.Collator(undefined, { numeric: true }).compare);
  const chip = (value) => element("label", {}, element("input", { type: "checkbox", name: "cameras", value }), value);
  if (names.join("\n") !== [...byId("cameras").children].map((one) => one.textContent).join("\n")) {
    byId("cameras").replaceChildren(...names.map(chip));
    byId("known-cameras").replaceChildren(...names.map((value) => element("option", { value })));
  }
  byId("camera-filter").hidden = !names.length;
  restore(filters, state.filters);
}

export function showCameras(names) {
  cameras = names;
  renderCameras();
}

/** A link to the view brings no state, and then the latest search stays. */
export function showSearch(how) {
  state = history.state.search ?? state;
  amend({ search: state });
  renderCameras();
  if (searched === (searched = JSON.stringify([state.query, state.filters])) && !how.again) return render();
  [shown, asked] = [FIRST, ASKED];
  byId("last-rank").value = "";
  marks.useMarksOf(state.query.id);
  return search(how);
}

export function startSearch(info) {
  canEnrol = info.can_enroll;
  byId("search-period").append(...periodFields());
  byId("zone").textContent = `Times are in ${zone}. A date alone means all of that day.`;
  byId("choose").onclick = byId("drop").onclick = () => byId("file").click();
  byId("file").onchange = ({ target }) => {
    if (target.files.length) query.searchWithFile(target.files[0]);
    target.value = "";
  };
  byId("enrol").onclick = () => enrol(query.queryFields(), query.queryPhoto);
  byId("export").onclick = async () => exportReport(confirmed, await query.queryFile());
  byId("unreject").onclick = () => {
    marks.setMark(marks.marked("rejected"), null);
    search({ quietly: true });
  };
  byId("more-matches").onclick = showMore;
  segments(layouts, () => go({ layout: layouts.find((button) => button.ariaPressed === "true").value }));
  byId("last-rank").oninput = render;
  const refilter = () => {
    const values = valuesOf(filters);
    const sameFields = String(values.map(([name]) => name)) === String(state.filters.map(([name]) => name));
    go({ filters: values }, { again: true, ...(sameFields && { replace: true }) }); // typing a year is one step
  };
  onEdit(filters, refilter);
  filters.onreset = () => setTimeout(refilter); // the fields are cleared after the event
  onChange(() => searched && search({ quietly: true }));
  query.startQuery(info, (next, how) => go({ query: next }, how), search);
}
