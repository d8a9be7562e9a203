// Elements are built here and nowhere else. A string always becomes text, never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

export const quiet = (text) => element("span", { className: "quiet" }, text);

export const field = (label, properties) =>
  element("label", {}, label, element("input", { autocomplete: "off", ...properties }));

export const banner = (tone, title, ...more) =>
  element("div", { className: `banner ${tone}` }, element("strong", {}, title), ...more);

export const action = (text, onclick, className = "") =>
  element("button", { type: "button", className, onclick }, text);

export const working = (text) => element("span", { className: "working quiet" }, text);

export const failure = (title, error, retry) =>
  banner("bad", title, error.message, action("Try again", () => retry(), "link"));

export function save(blob, download) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Whether a value differs from the one before, so that a refresh redraws only what it must. */
export function differences() {
  let last;
  return (value) => last !== (last = JSON.stringify(value));
}

/** Make `buttons` choose one of themselves, and call `changed` after each choice. */
export function segments(buttons, changed) {
  for (const button of buttons) {
    button.onclick = () => {
      for (const other of buttons) other.ariaPressed = other === button;
      changed();
    };
  }
}

let fading;
export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => byId("toast").replaceChildren(), 6000);
}

/** Each call of the result cancels the work of the call before, so a late answer is never shown. */
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
