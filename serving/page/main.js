import * as api from "./api.js";
import { startChanges } from "./changes.js";
import { byId, toast } from "./dom.js";
import { startKey } from "./key.js";
import { refreshPeople, showPeople, startPeople } from "./people.js";
import { refreshPerson, showPerson, startPerson } from "./person.js";
import { searchWithFile } from "./query.js";
import { showCameras, showSearch, startSearch } from "./search.js";
import { startSteps } from "./steps.js";
import { refreshVisits, showVisits, startVisits } from "./visits.js";
import { onChange, startWatching } from "./watch.js";
import { counted } from "./words.js";

// Addresses hold IDs and never names, so that a browser's history keeps nobody.
const VIEWS = {
  people: { address: /^#\/people$/, show: showPeople, refresh: refreshPeople },
  person: { address: /^#\/person\/\d+$/, show: showPerson, refresh: refreshPerson, under: "people" },
  visits: { address: /^#\/visits$/, show: showVisits, refresh: refreshVisits },
  search: { address: /^/, show: showSearch }, // it keeps up to date while it is hidden too
};

const currentView = () => Object.keys(VIEWS).find((name) => VIEWS[name].address.test(location.hash));

function warn(text) {
  byId("notice").hidden = false;
  byId("notice").textContent = text;
}

async function showHoldings() {
  const { cameras, entries } = await api.get("cameras");
  const names = Object.keys(cameras);
  byId("holdings").textContent = `${counted(entries, "picture")} · ${counted(names.length, "camera")}`;
  showCameras(names);
}

async function route(how) {
  const view = currentView();
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== view;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${VIEWS[view].under ?? view}` ? "page" : null;
  }
  if (how.focus && !byId(view).contains(document.activeElement)) byId(view).querySelector("h1").focus();
  await VIEWS[view].show(how);
}

function receive(event, { files }) {
  document.body.classList.remove("dragging");
  if (!files.length) return;
  event.preventDefault();
  if (document.querySelector("dialog[open]")) return;
  searchWithFile(files[0]);
  if (files.length > 1) toast(`Using the first of ${files.length} files.`);
}

async function start() {
  startKey();
  const info = await api.get("info");
  if (!info.can_enroll) warn("This server has no gallery, so it finds nobody. Start it with --gallery.");
  else if (!info.calibrated) warn("This model is not calibrated, so no match can be confident. See reid calibrate.");
  for (const startView of [startSearch, startChanges, startPeople, startPerson, startVisits]) startView(info);
  await startWatching(); // before anything is read, so that no change falls between
  document.onpaste = (event) => receive(event, event.clipboardData);
  document.ondrop = (event) => {
    event.preventDefault(); // or the browser would open a dropped link
    receive(event, event.dataTransfer);
  };
  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.add("dragging");
  };
  document.ondragleave = () => document.body.classList.remove("dragging");
  onChange(showHoldings);
  onChange(() => VIEWS[currentView()].refresh?.());
  await Promise.all([startSteps(route), showHoldings()]);
}

window.onunhandledrejection = ({ reason }) => toast(reason.message);
start().catch((error) => warn(`${error.message} Reload to try again.`));
