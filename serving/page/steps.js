// The browser's history: Back undoes a step, or closes a dialog. It holds IDs, and no name or picture.

export const newId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

let here; // the state of the entry that is shown, since popstate tells only of the next
let arrived;

function record(state, how, address) {
  history[how](state, "", address);
  here = state;
}

export const amend = (changes) => record({ ...history.state, ...changes }, "replaceState");

/** A dialog's entry is used again, since the dialog has gone by then. */
export function step(address, state = {}, { replace = history.state?.dialog, ...how } = {}) {
  record({ ...state, place: newId() }, replace ? "replaceState" : "pushState", address);
  return arrived(how);
}

export function stepIntoDialog() {
  if (!history.state?.dialog) record({ ...history.state, dialog: true }, "pushState");
}

function arrive(how) {
  amend({ place: history.state?.place ?? newId() });
  return arrived(how);
}

/** `onArrival(how)` shows whatever the address and the state now say. */
export function startSteps(onArrival) {
  arrived = onArrival;
  window.onpopstate = ({ state }) => {
    const dialogs = document.querySelectorAll("dialog[open]:not(.lock)");
    const leftDialog = here.dialog && here.place === state?.place;
    for (const dialog of dialogs) dialog.close();
    here = state;
    if (!leftDialog) arrive({ focus: true });
    else if (!dialogs.length) history.back(); // it was closed already, so that was no step
  };
  return arrive({});
}
