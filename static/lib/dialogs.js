/** Questions that must be answered before the work goes on. */
import { create } from "./dom.js";

export const isDialogOpen = () => document.querySelector("dialog[open]") !== null;

/** Ask, and return the key of the choice, or "" if the person cancels. Enter cancels, since it may be a slip.
 * @param {string} question @param {Record<string, string>} choices the text of each, by its key
 * @returns {Promise<string>} */
export function choose(question, choices) {
  const buttons = Object.entries(choices).map(([key, text]) => (
    create("button", { value: key }, `${text} `, create("kbd", {}, key))
  ));
  const cancel = create("button", { autofocus: true }, "Cancel ", create("kbd", {}, "Esc"));
  const row = create("div", { className: "row" }, ...buttons, cancel);
  const form = create("form", { method: "dialog" }, create("p", { className: "prose" }, question), row);
  const dialog = create("dialog", { id: "question", ariaLabel: question }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    // Not on "close", which comes later than the next key may.
    const answer = (/** @type {Event} */ event, key = "") => {
      event.preventDefault();
      event.stopPropagation();
      dialog.close();
      dialog.remove();
      resolve(key);
    };
    dialog.addEventListener("cancel", answer);
    form.addEventListener("submit", (event) => answer(event, event.submitter?.getAttribute("value") ?? ""));
    dialog.addEventListener("keydown", (event) => {
      const key = event.key.toUpperCase();
      if (key in choices && !event.repeat) answer(event, key);
    });
  });
}
