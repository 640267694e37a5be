/** Asks before a form does what cannot be undone. */
import { byId } from "../lib/dom.js";

addEventListener("submit", (event) => {
  const question = /** @type {HTMLFormElement} */ (event.target).dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
byId("back")?.addEventListener("click", () => history.back());
