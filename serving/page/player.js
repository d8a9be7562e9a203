// The footage of an entry. Its own frame comes first, as the clip takes longer.

import * as api from "./api.js";
import { action, element, quiet, working } from "./dom.js";

const MOMENT = 10; // seconds that the server sends, unless it is asked for the whole

/** It lets go of the footage when `signal` aborts. */
export function player(entry, signal) {
  const video = element("video", { muted: true, autoplay: true, loop: true, playsInline: true, ariaLabel: "The moment" });
  const note = element("div", {}, working("Fetching the moment…"));

  async function fetched(what, query) {
    const address = URL.createObjectURL(await api.file(`entries/${entry.entry}/${what}`, query, { signal, kind: "footage" }));
    signal.addEventListener("abort", () => URL.revokeObjectURL(address));
    return address;
  }

  async function play(whole) {
    note.replaceChildren(working("Fetching the moment…"));
    try {
      video.poster ||= await fetched("still");
      video.src = await fetched("clip", { whole });
      video.controls = true;
      const isPart = !whole && entry.last - entry.first > MOMENT - 2;
      note.replaceChildren(isPart ? action("Play the whole appearance", () => play(true), "link") : "");
    } catch (error) {
      video.hidden = !video.poster;
      note.replaceChildren(quiet(`No footage. ${error.message}`));
    }
  }

  video.onerror = () => note.replaceChildren(quiet("This browser cannot play H.264 video."));
  play(false);
  return element("div", { className: "player" }, video, note);
}
