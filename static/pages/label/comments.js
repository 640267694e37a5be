/** The exchange about the frame in hand, and the dialog that adds to it. */
import { byId, create, setText } from "../../lib/dom.js";
import { notifyOnError } from "../../lib/notices.js";
import { IS_REVIEW } from "./mode.js";
/** @import { Frame } from "./frame.js" */

const WORDS = {
  flag: { verb: "Flag", title: "Flag this frame and move on" },
  answer: { verb: "Answer", title: "Answer the reviewer" },
  sendBack: { verb: "Send back", title: "Send this frame back to its labeller" },
};

/** Say what a comment on this frame does. @param {Frame | null} frame */
export function wordsFor(frame) {
  if (IS_REVIEW) return WORDS.sendBack;
  return frame?.isSentBack ? WORDS.answer : WORDS.flag;
}

export class Comments {
  #dialog = /** @type {HTMLDialogElement} */ (byId("flag"));
  #field = /** @type {HTMLTextAreaElement} */ (byId("comment"));
  #fieldFrameId = 0; // A comment that was cancelled is kept for its frame.
  #shown = "[]";

  /** @param {import("./session.js").LabellingSession} session */
  constructor(session) {
    this.session = session;
    this.#dialog.addEventListener("submit", (event) => {
      if (event.submitter?.id !== "send-flag") return;
      const text = this.#field.value.replaceAll("\0", "").toWellFormed().trim();
      const isEmptyAnswer = !text && session.frame?.isSentBack;
      if (session.frame?.id !== this.#fieldFrameId) return; // It has been erased meanwhile.
      if (!isEmptyAnswer && notifyOnError(() => session.comment(text))) this.#field.value = "";
    });
    this.#field.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      event.stopPropagation(); // With the dialog closed, it would go on to accept the frame.
      byId("send-flag").click();
    });
  }

  openDialog() {
    const { frame } = this.session;
    if (!frame) return;
    if (frame.id !== this.#fieldFrameId) this.#field.value = "";
    this.#fieldFrameId = frame.id;
    setText("flag-title", wordsFor(frame).title);
    setText("send-flag", wordsFor(frame).verb);
    this.#dialog.showModal();
  }

  show() {
    const comments = this.session.frame?.state.comments ?? [];
    if (JSON.stringify(comments) === this.#shown) return;
    this.#shown = JSON.stringify(comments);
    const list = byId("flags");
    list.hidden = !comments.length;
    list.replaceChildren(...comments.map(({ by, comment, is_open }) => {
      const author = create("strong", {}, `${is_open ? "⚑" : "✓"} ${by}`);
      return create("p", { className: `prose ${is_open ? "problem" : "quiet"}` }, author, comment && `: ${comment}`);
    }));
    list.scrollTop = list.scrollHeight;
  }
}
