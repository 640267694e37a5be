/** Saves wait here, in the browser's own storage, until the server has acknowledged them. Any page of the app
 * sends what any other left behind; the server counts a save that it gets twice once. */
import { DATASET, RETRY_MS, messageOf, post, renewToken } from "./api.js";
import { counted, sleep } from "./dom.js";

export const DRAW_FIRST_MS = 40; // On a small machine the server's work would delay the next frame.
const BATCH_SAVES = 100;
const BATCH_CHARACTERS = 4_000_000;

// The keys and the items stay as they are: a browser may hold saves from before an upgrade.
/** @typedef {{ save: Save, dataset: string, outcome?: SaveResult }} OutboxItem */
const { workspace, user = "" } = document.body.dataset;
/** What keeps this workspace's and this user's keys in the browser's storage apart from others'. */
export const STORAGE_SCOPE = `${workspace}/${encodeURIComponent(user)}`;
const WAITING = `outbox/${STORAGE_SCOPE}/`;
const RETURNED = `returned/${STORAGE_SCOPE}/`;

/** @param {string} prefix */
const keysUnder = (prefix) => Object.keys(localStorage).filter((key) => key.startsWith(prefix)).sort();
/** Read the items that are still there: another tab may just have sent some.
 * @param {string} prefix @returns {OutboxItem[]} */
const itemsUnder = (prefix) => keysUnder(prefix).flatMap((key) => JSON.parse(localStorage.getItem(key) ?? "[]"));

export const newSaveId = () =>
  Array.from(crypto.getRandomValues(new Uint32Array(4)), (word) => word.toString(16).padStart(8, "0")).join("");

class Outbox {
  error = "";
  #sending = false;
  /** @type {(() => void)[]} */
  #watchers = [];
  /** @type {((items: OutboxItem[]) => void)[]} */
  #outcomeWatchers = [];
  /** For each request under way, the saves that its answer may not reflect. @type {Set<Save[]>} */
  #races = new Set();
  /** @type {(() => void)[]} */
  #flushes = [];

  /** Call a function now, and after every change. @param {() => void} watcher */
  watch(watcher) {
    this.#watchers.push(watcher);
    watcher();
  }

  /** Call a function whenever the server has answered some saves. @param {(items: OutboxItem[]) => void} watcher */
  watchOutcomes = (watcher) => this.#outcomeWatchers.push(watcher);

  changed = () => this.#watchers.forEach((watcher) => queueMicrotask(watcher));
  size = () => keysUnder(WAITING).length;
  waiting = () => itemsUnder(WAITING).map((item) => item.save);
  /** List the saves that met a conflict or were refused, until the person has dealt with them. */
  returned = () => itemsUnder(RETURNED);

  /** Store saves. If the browser has no room, keep none of them and throw. @param {Save[]} saves */
  add(saves) {
    // Numbered after the last that waits, so that the order holds whatever the clock does.
    const last = Number(keysUnder(WAITING).at(-1)?.slice(WAITING.length).split("/")[0] ?? 0);
    const keys = saves.map((save, i) => `${WAITING}${String(last + 1 + i).padStart(12, "0")}/${save.id}`);
    try {
      saves.forEach((save, i) => localStorage.setItem(keys[i], JSON.stringify({ save, dataset: DATASET })));
    } catch {
      for (const key of keys) localStorage.removeItem(key);
      throw new Error("This browser has no room for more unsent labels. Wait until the server is back.");
    }
    for (const unsent of this.#races) unsent.push(...saves);
    this.changed();
    setTimeout(() => this.send(), DRAW_FIRST_MS);
  }

  /** Make a request, and return its answer with the saves that the server may not have had when it answered.
   * @template Answer @param {() => Promise<Answer>} request */
  async racing(request) {
    const unsent = this.waiting();
    this.#races.add(unsent);
    return { answer: await request().finally(() => this.#races.delete(unsent)), unsent };
  }

  /** Wait until every save is sent, or sending has failed. @returns {Promise<void>} */
  flush() {
    return new Promise((resolve) => {
      if (this.error || !this.size()) return resolve();
      this.#flushes.push(resolve);
      this.send();
    });
  }

  /** @param {Save} save */
  dismiss(save) {
    localStorage.removeItem(RETURNED + save.frame);
    this.changed();
  }

  summary() {
    const size = this.size();
    if (!size) return "";
    return this.error ? `${counted(size, "change")} not sent yet, kept in this browser. ${this.error}` : "Saving…";
  }

  async send() {
    if (this.#sending) return;
    this.#sending = true;
    while (this.size()) {
      this.error = await this.#sendBatch().then(() => "", messageOf);
      this.changed();
      if (!this.error) continue;
      this.#endFlushes();
      await sleep(RETRY_MS);
    }
    this.error = "";
    this.#sending = false;
    this.#endFlushes();
  }

  #endFlushes = () => this.#flushes.splice(0).forEach((resolve) => resolve());

  async #sendBatch() {
    if (this.error) await renewToken();
    const batch = /** @type {[string, OutboxItem][]} */ ([]);
    let characters = 0;
    for (const key of keysUnder(WAITING).slice(0, BATCH_SAVES)) {
      const text = localStorage.getItem(key) ?? "";
      characters += text.length;
      if (batch.length && characters >= BATCH_CHARACTERS) break;
      if (text) batch.push([key, JSON.parse(text)]);
    }
    const { outcomes } = await post("/api/saves", { user, saves: batch.map(([, item]) => item.save) });
    const answered = batch.map(([, item], i) => ({ ...item, outcome: outcomes[i] }));
    for (const [key] of batch) localStorage.removeItem(key);
    answered.forEach(keepIfReturned);
    for (const watcher of this.#outcomeWatchers) watcher(answered);
  }
}

/** Keep one notice a frame: a later save of it, or its undoing, settles the earlier. @param {OutboxItem} item */
function keepIfReturned(item) {
  const { save, outcome } = item;
  const key = RETURNED + save.frame;
  if (outcome?.status === "saved") {
    if (save.eyes || save.undoes || save.send_back) localStorage.removeItem(key);
    return;
  }
  // A face's earlier save may have been of its other eye.
  const earlier = /** @type {OutboxItem | null} */ (JSON.parse(localStorage.getItem(key) ?? "null"));
  const eyes = save.eyes && { ...earlier?.save.eyes, ...save.eyes };
  localStorage.setItem(key, JSON.stringify({ ...item, save: { ...save, eyes } }));
}

export const outbox = new Outbox();
outbox.send();
addEventListener("storage", () => {
  outbox.changed();
  setTimeout(() => outbox.send(), RETRY_MS); // in case the tab that wrote it closes first
});
