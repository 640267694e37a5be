/** Lines above the frame: passing messages, and saves that came back and need a decision. */
import { DATASET, messageOf } from "./api.js";
import { byId, counted, create, setText } from "./dom.js";
import { newSaveId, outbox } from "./outbox.js";

const NOTICE_MS = 6000;
const MAX_SHOWN = 3;
/** The messages in view, and the timer that ends each. @type {Map<string, number>} */
const messages = new Map();

const showMessages = () => setText("notice", [...messages.keys()].slice(-MAX_SHOWN).join("\n"));

/** @param {string} message */
function removeMessage(message) {
  clearTimeout(messages.get(message));
  messages.delete(message);
  showMessages();
}

/** Show a message for a while, below any others. @param {string} message */
export function notify(message) {
  removeMessage(message);
  messages.set(message, setTimeout(() => removeMessage(message), NOTICE_MS));
  showMessages();
}

/** Show an error, and return the outcome of the command that met it. @param {unknown} error */
export function notifyFailure(error) {
  notify(messageOf(error));
  return false;
}

/** Run an action that may fail, as a save does if the outbox has no room. Return its result, or else whether it worked.
 * @param {() => Outcome} action @returns {Outcome} */
export function notifyOnError(action) {
  try {
    return action() ?? true;
  } catch (error) {
    return notifyFailure(error);
  }
}

/** Make a button that takes no focus. @param {string} text @param {() => void} onclick */
const button = (text, onclick) =>
  create("button", { type: "button", onclick, onmousedown: (event) => event.preventDefault() }, text);

/** @param {Save} save @param {SaveResult} [outcome] */
function failureOf({ undoes, send_back, flag }, outcome) {
  if (!send_back) return `Not ${undoes ? "taken back" : "saved"}: ${outcome?.message}. `;
  const isCommentKept = flag && outcome?.status === "conflict";
  return `Not sent back: ${outcome?.message}. ${isCommentKept ? "Your comment is kept. " : ""}`;
}

/** Show what the server says of saves: its remarks on those that it took, and those that it did not.
 * @param {(frameId: number) => void} openFrame
 * @param {(frameId: number, resent?: Save) => void} [onSettled] told when the person has decided about a frame */
export function showSaveOutcomes(openFrame, onSettled) {
  /** @param {import("./outbox.js").OutboxItem} item */
  function notice({ save, outcome }) {
    const open = button("Show the frame", () => openFrame(save.frame));
    const settle = (/** @type {Save | undefined} */ resent = undefined) => {
      outbox.dismiss(save);
      onSettled?.(save.frame, resent);
    };
    if (outcome?.status !== "conflict" || !save.eyes) {
      return create("p", {}, failureOf(save, outcome), open, button("Dismiss", () => settle()));
    }
    const useMine = () => notifyOnError(() => {
      const resent = { ...save, id: newSaveId(), replaces: outcome.version };
      outbox.add([resent]);
      settle(resent);
    });
    const text = `Conflict: ${outcome.message}. Theirs stands; both are kept. `;
    return create("p", {}, text, open, button("Use mine", useMine), button("Keep theirs", () => settle()));
  }
  outbox.watchOutcomes((items) => {
    const remarks = items.flatMap(({ outcome }) => (outcome?.status === "saved" && outcome.message) || []);
    const more = remarks.length > 1 ? ` The same goes for ${counted(remarks.length - 1, "other frame")}.` : "";
    if (remarks.length) notify(remarks[0] + more);
  });
  let shownIds = "";
  outbox.watch(() => {
    const items = outbox.returned().filter((item) => item.dataset === DATASET).slice(0, MAX_SHOWN);
    const ids = items.map(({ save }) => save.id).join();
    if (ids !== shownIds) byId("returned").replaceChildren(...items.map(notice));
    shownIds = ids;
  });
}
