/** Lines above the frame: passing messages, and saves that came back and need a decision. */
import { DATASET, messageOf } from "./api.js";
import { byId, create, setText } from "./dom.js";
import { newSaveId, outbox } from "./outbox.js";

const NOTICE_MS = 6000;
const MAX_SHOWN = 3;
let timer = 0;

/** @param {string} message */
export function notify(message) {
  setText("notice", message);
  clearTimeout(timer);
  timer = setTimeout(() => setText("notice", ""), NOTICE_MS);
}

/** Run an action that may fail, as a save does if the outbox has no room. @param {() => void} action */
export function notifyOnError(action) {
  try {
    action();
  } catch (error) {
    notify(messageOf(error));
  }
}

/** Make a button that takes no focus. @param {string} text @param {() => void} onclick */
const button = (text, onclick) =>
  create("button", { type: "button", onclick, onmousedown: (event) => event.preventDefault() }, text);

/** @param {(frameId: number) => void} openFrame
 * @param {(frameId: number) => void} [onSettled] told when a frame's label is no longer what this page thinks */
export function showReturnedSaves(openFrame, onSettled) {
  /** @param {import("./outbox.js").OutboxItem} item */
  function notice({ save, outcome }) {
    const open = button("Show the frame", () => openFrame(save.frame));
    const dismiss = () => {
      outbox.dismiss(save);
      onSettled?.(save.frame);
    };
    if (outcome?.status !== "conflict" || save.undoes) {
      const text = `Not ${save.undoes ? "taken back" : "saved"}: ${outcome?.message}. `;
      return create("p", {}, text, open, button("Dismiss", dismiss));
    }
    const useMine = () => {
      outbox.add([{ ...save, id: newSaveId(), base: outcome.version }]);
      dismiss();
    };
    const text = `Conflict: ${outcome.message}. Theirs stands; both are kept. `;
    return create("p", {}, text, open, button("Use mine", useMine), button("Keep theirs", dismiss));
  }
  let shownIds = "";
  outbox.watch(() => {
    const items = outbox.returned().filter((item) => item.dataset === DATASET).slice(0, MAX_SHOWN);
    const ids = items.map(({ save }) => save.id).join();
    if (ids !== shownIds) byId("returned").replaceChildren(...items.map(notice));
    shownIds = ids;
  });
}
