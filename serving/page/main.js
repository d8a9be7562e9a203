import * as api from "./api.js";
import { byId, toast } from "./dom.js";
import { showPeople, startPeople } from "./people.js";
import { showPerson, startPerson } from "./person.js";
import { showCameras, startSearch, takePicture } from "./search.js";
import { counted } from "./words.js";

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

/** Addresses hold IDs and never names, so that a browser's history keeps nobody. */
async function route({ focus = true } = {}) {
  const id = location.hash.match(/^#\/person\/(\d+)$/)?.[1];
  const view = id ? "person" : location.hash === "#/people" ? "people" : "search";
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== view;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = (link.hash === "#/search") === (view === "search") ? "page" : null;
  }
  if (view === "people") await showPeople();
  if (view === "person") await showPerson(id);
  if (focus && !byId(view).contains(document.activeElement)) byId(view).querySelector("h1").focus();
}

function receive(event, { files }) {
  document.body.classList.remove("dragging");
  if (!files.length) return;
  event.preventDefault();
  if (document.querySelector("dialog[open]")) return;
  takePicture(files[0]);
  if (files.length > 1) toast(`Using the first of ${files.length} files.`);
}

async function start() {
  const info = await api.get("info");
  if (!info.can_enroll) warn("This server has no gallery, so it finds nobody. Start it with --gallery.");
  else if (!info.calibrated) warn("This model is not calibrated, so no match can be confident. See reid calibrate.");
  startSearch(info);
  startPeople();
  startPerson(info);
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
  document.addEventListener("gallery", () => Promise.all([showHoldings(), route()]));
  window.onhashchange = () => route();
  await Promise.all([showHoldings(), route({ focus: false })]);
}

window.onunhandledrejection = ({ reason }) => toast(reason.message);
start().catch((error) => warn(`${error.message} Reload to try again.`));
