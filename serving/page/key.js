// The API key lasts as long as the tab, and goes in no address or cookie.

import { ask } from "./dialog.js";
import { byId, field } from "./dom.js";

let unlocking;

const held = () => sessionStorage.getItem("key");

export const authorization = (key = held()) => (key ? { Authorization: `Bearer ${key}` } : {});

/** Loading the page afresh drops all that it shows, and any action that waits for the key. */
function signOut() {
  document.body.classList.add("locked");
  sessionStorage.clear();
  location.replace(location.pathname);
  return new Promise(() => {});
}

async function prompt(accepts) {
  document.body.classList.add("locked");
  const key = await ask({
    title: held() ? "The API key has changed" : "This server needs its API key",
    body: field("API key", { name: "key", type: "password", required: true, pattern: "[ -~]+" }),
    submit: "Unlock",
    cancel: held() && "Cancel and sign out",
    lock: true,
    async action({ key }) {
      if (!(await accepts(authorization(key)))) throw new Error("That is not the key.");
      return key;
    },
  });
  if (!key) return signOut();
  sessionStorage.setItem("key", key);
  document.body.classList.remove("locked");
  byId("sign-out").hidden = false;
}

/** `accepts(headers)` asks the server whether a key is right. */
export const unlock = (accepts) => (unlocking ??= prompt(accepts).finally(() => (unlocking = null)));

export function startKey() {
  Object.assign(byId("sign-out"), { hidden: !held(), onclick: signOut });
}
