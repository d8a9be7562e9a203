import * as api from "./api.js";
import { enrol } from "./changes.js";
import { showDetails } from "./details.js";
import { banner, byId, element, latestOnly, quiet, segments } from "./dom.js";
import { photo } from "./photo.js";
import * as query from "./query.js";
import { timeline } from "./timeline.js";
import { cameraOf, clocksOf, counted, dayOf, fileOf, nameOf, offsetsOf, spanOf, stretchOf, utcOf, zone } from "./words.js";

const FIRST = 30; // matches shown; each "Show more" doubles them
const ASKED = 240; // at least, so that the count and the timeline go beyond what is shown
const MOST = 7680;
const filters = byId("filters");
const fresh = latestOnly();

let matches = [];
let asked = ASKED;
let shown = FIRST;
let canEnrol = false;

const open = (match) => showDetails(match, query.queryPhoto());
const say = (...parts) => byId("verdict").replaceChildren(banner(...parts));

function where() {
  const values = new FormData(filters);
  const [since, until] = ["since", "until"].map((name) => utcOf(values.get(name)));
  return { cameras: values.getAll("cameras"), since, until };
}

function whenOf(match) {
  if (match.time) return [dayOf(match.time), clocksOf(...spanOf(match).map((at) => 1000 * at))];
  return match.offset === null ? ["Time unknown"] : [fileOf(match), `at ${stretchOf(...offsetsOf(match))}`];
}

function card(match, at) {
  const properties = { className: `card ${match.confident ? "confident" : ""}`, title: nameOf(match) };
  const sure = match.confident && element("b", {}, "Confident");
  const button = element(
    "button",
    { ...properties, onclick: () => open(match) },
    photo(`entries/${match.entry}`),
    element("small", { className: "rank" }, String(at + 1)),
    element("span", { className: "score" }, element("span", {}, match.score.toFixed(2)), sure),
    match.person && element("span", { className: "title", dir: "auto" }, nameOf(match)),
    element("span", { className: match.person ? "quiet" : "title" }, cameraOf(match)),
    whenOf(match).map(quiet),
  );
  return element("li", {}, button);
}

function render() {
  const ranked = byId("as-ranks").ariaPressed === "true";
  const confident = matches.filter((match) => match.confident);
  const cards = () => element("ol", { className: "cards" }, matches.slice(0, shown).map(card));
  const lastRank = byId("last-rank").valueAsNumber;
  const chosen = lastRank > 0 ? matches.slice(0, lastRank) : confident;
  const none = "No match is confident. To follow the ones that look right to you, give the last one's rank.";
  const followed = () => (chosen.length ? timeline(chosen, open) : quiet(none));
  const unasked = matches.length === asked && asked < MOST;
  byId("layouts").hidden = !matches.length;
  byId("depth").hidden = ranked;
  byId("matches").replaceChildren(...(matches.length ? [ranked ? cards() : followed()] : []));
  byId("more-matches").hidden = !(ranked ? unasked || shown < matches.length : unasked && matches.at(-1).confident);
}

function judge(named) {
  const confident = matches.filter((match) => match.confident);
  const cameras = new Set(confident.map((match) => match.camera).filter(Boolean)).size;
  const cutShort = confident.length === asked ? "At least " : "";
  const count = cutShort + counted(confident.length, "confident match", "confident matches");
  const spread = cameras ? `${count} on ${counted(cameras, "camera")}` : count;
  const caution = "Matching goes by clothes and build, so check the pictures.";
  const filtered = Object.values(where()).flat().some(Boolean);
  if (named) {
    const link = element("a", { href: `#/person/${named.person}` }, "Follow this person");
    say("good", `Looks like ${named.name}`, confident.length ? `${spread}. ${caution}` : caution, link);
  } else if (confident.length) {
    say("good", spread, caution);
  } else if (matches.length) {
    say("warn", "No confident match", "These are only the nearest pictures, and may all be other people.");
  } else {
    const why = filtered ? "No picture passes these filters." : "The gallery has no pictures to compare.";
    say("warn", "No confident match", why);
  }
}

async function search() {
  const [signal, fields] = [fresh(), query.queryFields()];
  byId("enrol").hidden = !fields || !canEnrol || Boolean(query.storedQuery());
  byId("results").ariaBusy = true;
  try {
    const find = async (more) => (await api.upload("search", { ...fields, ...where(), ...more }, signal)).matches[0];
    const found = fields ? await find({ k: asked }) : [];
    let named = found.find((match) => match.confident && match.name);
    if (!named && found.length === asked) { // unnamed pictures may have crowded the person out
      named = (await find({ k: 1, named: true })).find((match) => match.confident);
    }
    matches = found;
    if (fields) judge(named);
    else if (query.awaitsBox()) say("", "Draw a box round the person", "This looks like a whole frame.");
    else say("", "Matches appear here", "Drop, paste or choose a picture of the person.");
  } catch (error) {
    if (signal.aborted) return;
    matches = [];
    say("bad", "The search failed", error.message, element("a", { href: "#/search", onclick: search }, "Try again"));
  }
  byId("results").ariaBusy = false;
  render();
}

function searchAfresh() {
  [shown, asked] = [FIRST, ASKED];
  byId("last-rank").value = "";
  return search();
}

async function showMore() {
  const next = shown;
  shown = byId("as-ranks").ariaPressed === "true" ? 2 * shown : 2 * asked;
  if (shown > asked) {
    asked = shown;
    await search();
  } else {
    render();
  }
  byId("matches").querySelectorAll(".card")[next]?.focus();
}

export async function takePicture(file) {
  location.hash = "/search";
  await query.useFile(file).catch((error) => say("bad", "That file cannot be used", error.message));
}

export function showCameras(cameras) {
  const chosen = where().cameras;
  const names = [...new Set([...cameras, ...chosen])];
  names.sort(new Intl.Collator(undefined, { numeric: true }).compare);
  const chip = (value) => {
    const properties = { type: "checkbox", name: "cameras", value, checked: chosen.includes(value) };
    return element("label", {}, element("input", properties), value);
  };
  byId("camera-filter").hidden = !names.length;
  byId("cameras").replaceChildren(...names.map(chip));
  byId("known-cameras").replaceChildren(...names.map((value) => element("option", { value })));
}

export function startSearch(info) {
  canEnrol = info.can_enroll;
  byId("zone").textContent = `Times are in ${zone}. A time filter hides pictures of unknown time.`;
  byId("choose").onclick = byId("drop").onclick = () => byId("file").click();
  byId("file").onchange = ({ target }) => {
    if (target.files.length) takePicture(target.files[0]);
    target.value = "";
  };
  byId("enrol").onclick = () => enrol(query.queryFields(), query.queryPhoto());
  byId("more-matches").onclick = showMore;
  segments([byId("as-ranks"), byId("as-timeline")], render);
  byId("last-rank").oninput = render;
  filters.onchange = searchAfresh;
  filters.onreset = () => setTimeout(searchAfresh); // the fields are cleared after the event
  filters.onsubmit = (event) => event.preventDefault();
  document.addEventListener("gallery", ({ detail }) =>
    detail.erased && query.storedQuery() ? query.clearQuery() : search(),
  );
  query.startQuery(searchAfresh);
  search();
}
