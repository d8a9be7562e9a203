import { element, working } from "./dom.js";
import { stepIntoDialog } from "./steps.js";

/**
 * Open a modal form. `action(values)` runs on submit: if it throws, the dialog stays open and says
 * why. Resolves to what `action` returned, or to undefined if the dialog was closed. After each
 * change to the gallery, the dialog closes unless `holds()` resolves to true.
 */
export function ask({ title, body, submit, action = () => true, holds, danger, wide, lock, cancel = "Cancel" }) {
  const dialog = element("dialog", { className: wide ? "wide" : lock ? "lock" : "", ariaLabel: title });
  const problem = element("p", { role: "alert" });
  const progress = Object.assign(working("Working…"), { hidden: true });
  const leave = element("button", { type: "button", autofocus: danger || !submit }, cancel);
  const go = submit && element("button", { className: `primary ${danger ? "danger" : ""}` }, submit);
  const buttons = element("div", { className: "row buttons" }, progress, cancel && leave, go);
  const form = element("form", {}, element("h2", { dir: "auto" }, title), body, problem, buttons);
  let result;
  let running = Promise.resolve();

  function setBusy(busy) {
    go.disabled = leave.disabled = busy;
    progress.hidden = !busy;
  }

  async function run() {
    problem.replaceChildren();
    setBusy(true);
    try {
      result = await action(Object.fromEntries(new FormData(form)));
      dialog.close();
    } catch (error) {
      problem.textContent = error.message;
      if (!dialog.open) dialog.showModal(); // Escape was pressed meanwhile
    }
    setBusy(false);
    if (dialog.open) (form.querySelector("input") ?? go).focus();
  }

  async function check() {
    if (holds && !(await holds()) && progress.hidden) dialog.close();
  }

  leave.onclick = () => dialog.close();
  form.onsubmit = (event) => {
    event.preventDefault();
    running = run();
  };
  dialog.append(form);
  document.body.append(dialog);
  document.addEventListener("gallery", check);
  dialog.showModal();
  if (!lock) stepIntoDialog();
  return new Promise((resolve) => {
    dialog.onclose = async () => {
      await running;
      if (dialog.open) return;
      document.removeEventListener("gallery", check);
      dialog.remove();
      resolve(result);
    };
  });
}

/** A second question, inside an action. Declining it leaves the first dialog open. */
export async function insist(question) {
  const answer = await ask(question);
  if (answer === undefined) throw new Error("Nothing was changed.");
  return answer;
}
