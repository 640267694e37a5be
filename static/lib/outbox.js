/**
 * Saves wait here, in the browser's own storage, until the server has acknowledged them. Any page of the app
 * sends what any other left behind; the server counts a save that it gets twice once.
 */
import { RETRY_MS, describe, post, renewToken } from "./api.js";
import { counted, pause } from "./dom.js";

export const DRAW_FIRST_MS = 40; // On a small machine the server's work would delay the next frame.
const BATCH = 100;
const BATCH_CHARACTERS = 4_000_000;

/** @typedef {{ save: Save, dataset: string, outcome?: SaveResult }} Letter */

const { workspace, user } = document.body.dataset;
const WAITING = `outbox/${workspace}/${encodeURIComponent(user ?? "")}/`;
const RETURNED = `returned/${workspace}/${encodeURIComponent(user ?? "")}/`;

/** @param {string} prefix */
const keys = (prefix) => Object.keys(localStorage).filter((key) => key.startsWith(prefix)).sort();

/** @param {string[]} names @returns {[string, Letter][]} */
const read = (names) => names.flatMap((key) => {
  const text = localStorage.getItem(key); // Another tab may just have sent it.
  return text ? [[key, JSON.parse(text)]] : [];
});

/** @type {() => string} */
export const newSaveId = () =>
  Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(16).padStart(8, "0")).join("");

class Outbox extends EventTarget {
  trouble = "";
  #sending = false;

  /** Throws, and keeps none of them, if the browser has no room.
   * @param {string} dataset @param {Save[]} saves */
  add(dataset, saves) {
    // Numbered after the last that waits, so that the order holds whatever the clock does.
    const last = Number(keys(WAITING).at(-1)?.slice(WAITING.length).split("/")[0] ?? 0);
    const names = saves.map((save, i) => `${WAITING}${String(last + 1 + i).padStart(12, "0")}/${save.id}`);
    try {
      saves.forEach((save, i) => localStorage.setItem(names[i], JSON.stringify({ save, dataset })));
    } catch {
      for (const name of names) localStorage.removeItem(name);
      throw new Error("This browser has no room for more unsent labels. Wait until the server is back.");
    }
    this.#changed();
    setTimeout(() => this.send(), DRAW_FIRST_MS);
  }

  get size() {
    return keys(WAITING).length;
  }

  waiting() {
    return read(keys(WAITING)).map(([, letter]) => letter.save);
  }

  /** The saves that met a conflict or were refused, until the person has dealt with them. */
  returned() {
    return read(keys(RETURNED)).map(([, letter]) => letter);
  }

  /** @param {Save} save */
  dismiss(save) {
    localStorage.removeItem(RETURNED + save.frame);
    this.#changed();
  }

  summary() {
    const size = this.size;
    if (!size) return "";
    return this.trouble ? `${counted(size, "change")} not sent yet, kept in this browser. ${this.trouble}` : "Saving…";
  }

  async send() {
    if (this.#sending) return;
    this.#sending = true;
    while (this.size) {
      try {
        if (this.trouble) await renewToken();
        await this.#sendBatch();
        this.trouble = "";
      } catch (error) {
        this.trouble = describe(error);
      }
      this.#changed();
      if (this.trouble) await pause(RETRY_MS);
    }
    this.trouble = "";
    this.#sending = false;
  }

  async #sendBatch() {
    let characters = 0;
    const fits = (/** @type {string} */ key, /** @type {number} */ i) =>
      (characters += localStorage.getItem(key)?.length ?? 0) < BATCH_CHARACTERS || i === 0;
    const letters = read(keys(WAITING).slice(0, BATCH).filter(fits));
    /** @type {{ outcomes: SaveResult[] }} */
    const { outcomes } = await post("/api/saves", { user, saves: letters.map(([, letter]) => letter.save) });
    letters.forEach(([key, letter], i) => {
      localStorage.removeItem(key);
      const outcome = outcomes[i];
      // One notice a frame: a later save of it, or its undoing, settles the earlier.
      const { frame, eyes, undoes } = letter.save;
      if (outcome.status !== "saved") localStorage.setItem(RETURNED + frame, JSON.stringify({ ...letter, outcome }));
      else if (eyes || undoes) localStorage.removeItem(RETURNED + frame);
    });
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

export const outbox = new Outbox();
outbox.send();
addEventListener("storage", () => {
  outbox.dispatchEvent(new Event("change"));
  setTimeout(() => outbox.send(), RETRY_MS); // in case the tab that wrote it closes first
});
