import { element } from "./dom.js";

/**
 * Open a modal form. `action(values)` runs on submit: if it throws, the dialog stays open and says
 * why. Resolves to what `action` returned, or to undefined if the dialog was closed.
 */
export function ask({ title, body, submit, action, danger, wide, cancel = "Cancel" }) {
  const dialog = element("dialog", { className: wide ? "wide" : "", ariaLabel: title });
  const problem = element("p", { role: "alert" });
  const leave = element("button", { type: "button", autofocus: danger || !submit }, cancel);
  const go = submit && element("button", { className: `primary ${danger ? "danger" : ""}` }, submit);
  const buttons = element("div", { className: "row buttons" }, cancel && leave, go);
  const form = element("form", {}, element("h2", {}, title), body, problem, buttons);
  let result;
  let working = Promise.resolve();

  async function run() {
    go.disabled = leave.disabled = true;
    try {
      result = await action(Object.fromEntries(new FormData(form)));
      dialog.close();
    } catch (error) {
      problem.textContent = error.message;
      if (!dialog.open) dialog.showModal(); // Escape was pressed meanwhile
    }
    go.disabled = leave.disabled = false;
    if (dialog.open) (form.querySelector("input") ?? go).focus();
  }

  leave.onclick = () => dialog.close();
  form.onsubmit = (event) => {
    event.preventDefault();
    working = run();
  };
  dialog.append(form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = async () => {
      await working;
      if (dialog.open) return;
      dialog.remove();
      resolve(result);
    };
  });
}
