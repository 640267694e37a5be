/** Takes back a person's work, and undoes earlier changes. */
import { editFrames, messageOf } from "../lib/api.js";
import { byId, setText } from "../lib/dom.js";

const OUTCOME = "outcome of a change"; // in this tab's storage, while the page reloads

const form = /** @type {HTMLFormElement | null} */ (byId("take-back"));

/** @param {object | number} change */
async function apply(change) {
  try {
    const done = await editFrames(change, (message) => setText("outcome", message));
    sessionStorage.setItem(OUTCOME, done.message);
    location.reload();
  } catch (error) {
    setText("outcome", messageOf(error), true);
  }
}

setText("outcome", sessionStorage.getItem(OUTCOME) ?? "");
sessionStorage.removeItem(OUTCOME);

form?.addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = new FormData(form);
  const span = [`${fields.get("start")}:00`, `${fields.get("end")}:59.999`];
  apply({ action: "take back", value: fields.get("labeller"), span });
});
addEventListener("click", ({ target }) => {
  if (target instanceof HTMLElement && target.dataset.undo) apply(Number(target.dataset.undo));
});
