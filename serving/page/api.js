import { authorization, unlock } from "./key.js";

const RETRIES = 2;
const PATIENCE = { read: 20, change: 60, footage: 600 }; // seconds

/** The answer and its whole body, or an error in words. */
async function reach(path, { signal, kind = "read", ...options }) {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), 1000 * PATIENCE[kind]);
  try {
    const either = AbortSignal.any([late.signal, signal].filter(Boolean));
    const response = await fetch(`v1/${path}`, { ...options, signal: either });
    return { response, body: await response.blob() };
  } catch (error) {
    if (signal?.aborted) throw error;
    const what = late.signal.aborted ? `did not answer within ${PATIENCE[kind]} seconds` : "does not answer";
    const doubt = kind === "change" ? " The change may still have been made, and trying again is safe." : "";
    throw new Error(`The server ${what}.${doubt}`);
  } finally {
    clearTimeout(timer);
  }
}

const accepts = async (headers) => (await reach("info", { headers })).response.status !== 401;

async function send(path, options, retries = RETRIES) {
  const headers = { ...options.headers, ...authorization() };
  const { response, body } = await reach(path, { ...options, headers });
  const json = () => new Response(body).json().finally(() => options.signal?.throwIfAborted());
  if (response.ok) return { headers: response.headers, body, json };
  if (response.status === 401) {
    await unlock(accepts);
    return send(path, options, retries);
  }
  const { error, detail = `HTTP ${response.status}` } = await json().catch(() => ({}));
  if (error === "BusyError" && retries) {
    await new Promise((done) => setTimeout(done, 1000 * response.headers.get("Retry-After")));
    return send(path, options, retries - 1);
  }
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

const address = (path, query) => `${path}?${filled(new URLSearchParams(), query)}`;

export const get = async (path, query = {}, signal) => (await send(address(path, query), { signal })).json();

export const file = async (path, query = {}, options = {}) => (await send(address(path, query), options)).body;

/** Resolves to the answer's `headers` and `body`, and a function for its `json`. */
export const form = (path, fields, options) =>
  send(path, { method: "POST", body: filled(new FormData(), fields), ...options });

export const upload = async (path, fields, options) => (await form(path, fields, options)).json();

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await send(path, { method: "POST", headers, body: JSON.stringify(body), kind: "change" })).json();
}

/** A person or an entry as it is now, or null if it has gone. */
export const current = (path, signal) =>
  get(path, {}, signal).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/** Every item of a paged list, or at least `enough`, and whether there are more. */
export async function list(path, query, signal, enough = Infinity) {
  const items = [];
  let after = 0;
  while (after !== null && items.length < enough) {
    const page = await get(path, { ...query, after, limit: Math.min(1000, enough) }, signal);
    items.push(...page[path]);
    after = page.next;
  }
  return { items, more: after !== null };
}

/** A picture as the server reads it, which a browser may do otherwise or not at all. */
export async function preview(frame, signal) {
  const { headers, body } = await form("preview", { frame }, { signal });
  return { body, size: headers.get("X-Size").split(",").map(Number), isScene: headers.get("X-Scene") === "1" };
}
