import { ask } from "./dialog.js";
import { field } from "./dom.js";

const RETRIES = 2;
let unlocking;

/** The key lasts as long as the tab, and goes in no address or cookie. */
function authorization(key = sessionStorage.getItem("key")) {
  return key ? { Authorization: `Bearer ${key}` } : {};
}

async function reach(path, options) {
  try {
    return await fetch(`v1/${path}`, options);
  } catch (error) {
    throw options.signal?.aborted ? error : new Error("The server does not answer.");
  }
}

function unlock() {
  unlocking ??= ask({
    title: "This server needs its API key",
    body: field("API key", { name: "key", type: "password", required: true, pattern: "[ -~]+" }),
    submit: "Unlock",
    cancel: null,
    async action({ key }) {
      const response = await reach("info", { headers: authorization(key) });
      if (response.status === 401) throw new Error("That is not the key.");
      sessionStorage.setItem("key", key);
    },
  }).finally(() => (unlocking = null));
  return unlocking;
}

async function send(path, options, retries = RETRIES) {
  const headers = { ...options.headers, ...authorization() };
  const response = await reach(path, { ...options, headers });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `HTTP ${response.status}` }));
  if (response.status === 401) {
    await unlock();
    return send(path, options, retries);
  }
  if (problem.error === "BusyError" && retries) {
    await new Promise((done) => setTimeout(done, 1000 * response.headers.get("Retry-After")));
    return send(path, options, retries - 1);
  }
  const { detail } = problem;
  throw Object.assign(new Error(`${detail[0].toUpperCase()}${detail.slice(1)}.`), {
    status: response.status,
  });
}

function filled(container, values) {
  for (const [name, value] of Object.entries(values)) {
    for (const one of [value].flat()) if ((one ?? "") !== "") container.append(name, one);
  }
  return container;
}

export const get = async (path, query = {}, signal) =>
  (await send(`${path}?${filled(new URLSearchParams(), query)}`, { signal })).json();

export const upload = async (path, fields, signal) =>
  (await send(path, { method: "POST", body: filled(new FormData(), fields), signal })).json();

export const picture = async (path) => (await send(`${path}/thumbnail`, {})).blob();

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await send(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}
