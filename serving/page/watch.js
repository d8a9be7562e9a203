// "gallery" is announced on the document after each change, whoever made it.

import * as api from "./api.js";
import { byId } from "./dom.js";

const EVERY = 3000; // milliseconds

let version;
let looking = false;

export const announce = () => document.dispatchEvent(new Event("gallery"));

async function look() {
  if (looking) return;
  looking = true;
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
