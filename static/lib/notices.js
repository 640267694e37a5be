/** Lines above the frame: passing messages, and saves that came back and need a decision. */
import { byId, make } from "./dom.js";
import { newSaveId, outbox } from "./outbox.js";

const PASSING_MS = 6000;
const MOST_SHOWN = 3;

let timer = 0;

/** @param {string} message */
export function notify(message) {
  byId("notice").textContent = message;
  clearTimeout(timer);
  timer = setTimeout(() => (byId("notice").textContent = ""), PASSING_MS);
}

/** @param {string} dataset @param {(frameId: number) => void} look opens a frame
 * @param {(frameId: number) => void} [settled] told when a frame's label is no longer what this page thinks */
export function showReturnedSaves(dataset, look, settled = () => {}) {
  /** @param {string} text @param {() => void} action */
  const choice = (text, action) => {
    const button = make("button", { type: "button", onclick: action }, text);
    button.addEventListener("mousedown", (event) => event.preventDefault());
    return button;
  };
  let shown = "";
  const show = () => {
    const letters = outbox.returned().filter((letter) => letter.dataset === dataset).slice(0, MOST_SHOWN);
    if (shown === (shown = letters.map(({ save }) => save.id).join())) return;
    byId("returned").replaceChildren(...letters.map(({ save, outcome }) => {
      const dismiss = () => {
        outbox.dismiss(save);
        settled(save.frame);
      };
      const insist = () => {
        outbox.add(dataset, [{ ...save, id: newSaveId(), base: outcome?.version ?? 0 }]);
        dismiss();
      };
      const open = choice("Show the frame", () => look(save.frame));
      return outcome?.status === "conflict" && !save.undoes
        ? make("p", {}, `Conflict: ${outcome.message}. Theirs stands; both are kept. `, open, choice("Use mine", insist), choice("Keep theirs", dismiss))
        : make("p", {}, `Not ${save.undoes ? "taken back" : "saved"}: ${outcome?.message}. `, open, choice("Dismiss", dismiss));
    }));
  };
  outbox.addEventListener("change", show);
  show();
}
