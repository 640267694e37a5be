/** Keeps the frames that this tab has been handed from going to anybody else, and learns what has become of them. */
import { DATASET_API, get, post } from "./api.js";
import { sleep } from "./dom.js";
import { newSaveId, outbox } from "./outbox.js";

const RENEW_MS = 15_000; // The server waits four times as long.
const CHECK_MS = 1500;
const MAX_FRAMES = 1000;

sessionStorage.tab ??= newSaveId(); // It outlives a reload, so that the tab gets its own frames again.
export const TAB = sessionStorage.tab;

/** Told what the server says, and which frames had saves on their way, so that it may be out of date about them.
 * @typedef {(changes: QueueChanges, unsentIds: Set<number>) => void} ChangesWatcher */

/** @param {() => number[]} heldIds @param {ChangesWatcher} onChanges */
export function keepLeases(heldIds, onChanges, isReview = false) {
  /** Hold these frames, and those whose saves are still on their way. @param {number[]} ids */
  const hold = (ids) => {
    const frames = [...new Set([...ids, ...outbox.waiting().map((save) => save.frame)])].slice(0, MAX_FRAMES);
    const body = { tab: TAB, frames, review: isReview };
    post(`${DATASET_API}/leases`, body, { keepalive: true }).catch(() => {}); // The outbox reports a lost server.
  };
  const renew = () => document.hidden || hold(heldIds());
  setInterval(renew, RENEW_MS);
  addEventListener("visibilitychange", renew);
  // A frame whose save is undone is to be done again, and its lease may have ended with that save.
  outbox.watchOutcomes((items) => items.some(({ save }) => save.undoes) && renew());
  addEventListener("pagehide", () => hold([]));
  keepChecking(heldIds, onChanges, isReview);
}

/** @param {() => number[]} heldIds @param {ChangesWatcher} onChanges @param {boolean} isReview */
async function keepChecking(heldIds, onChanges, isReview) {
  const address = `${DATASET_API}/leases?tab=${TAB}${isReview ? "&review=1" : ""}`;
  const check = () => outbox.racing(() => get(`${address}&frames=${heldIds().slice(0, MAX_FRAMES)}`));
  let wake = () => {};
  outbox.watchOutcomes(() => wake());
  for (;;) {
    const acknowledged = new Promise((resolve) => (wake = () => resolve(null)));
    const result = document.hidden ? null : await check().catch(() => null);
    if (result) {
      const unsentIds = new Set(result.unsent.map((save) => save.frame));
      const changes = /** @type {QueueChanges} */ (result.answer);
      const [lost, second] = [changes.lost, changes.second].map((ids) => ids.filter((id) => !unsentIds.has(id)));
      onChanges({ ...changes, lost, second }, unsentIds);
    }
    await Promise.race([sleep(CHECK_MS), acknowledged]);
  }
}
