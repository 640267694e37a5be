/** Takes back a person's work, and undoes earlier changes. */
import { describe } from "../lib/api.js";
import { byId, say } from "../lib/dom.js";
import { edit } from "../lib/edits.js";

/** @type {HTMLFormElement} */
const form = byId("take-back");

/** @param {object | number} change */
async function apply(change) {
  try {
    await edit(byId("outcome").dataset.dataset ?? "", change, (message) => say(byId("outcome"), message));
    location.reload();
  } catch (error) {
    say(byId("outcome"), describe(error), true);
  }
}

form?.addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = new FormData(form);
  apply({ action: "take back", value: fields.get("labeller"), span: [`${fields.get("start")}:00`, `${fields.get("end")}:59.999`] });
});
addEventListener("click", ({ target }) => target instanceof HTMLElement && target.dataset.undo && apply(Number(target.dataset.undo)));
