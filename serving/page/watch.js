// After each change, whoever made it, the views are refreshed and "gallery" is announced on the document.

import * as api from "./api.js";
import { byId } from "./dom.js";

const EVERY = 3000; // milliseconds

let version;
let looking = false;
let refreshing;
const refreshers = [];

/** The next look waits for `refresh()`, or a busy gallery would cut each one short with another. */
export const onChange = (refresh) => refreshers.push(refresh);

export function announce() {
  document.dispatchEvent(new Event("gallery"));
  refreshing = Promise.allSettled(refreshers.map((refresh) => refresh()));
}

async function look() {
  if (looking) return;
  looking = true;
  await refreshing;
  try {
    const before = version;
    ({ version } = await api.get("version"));
    byId("offline").hidden = true;
    if (before !== undefined && before !== version) announce();
  } catch (error) {
    version = null;
    byId("offline").textContent = `${error.message} What you see may be out of date.`;
    byId("offline").hidden = false;
  }
  looking = false;
}

export function startWatching() {
  setInterval(look, EVERY);
  document.onvisibilitychange = look;
  return look();
}
