/** Keeps the frames that this tab has been handed from going to anybody else, for as long as it is in use. */
import { DATASET_API, post } from "./api.js";
import { newSaveId, outbox } from "./outbox.js";

const RENEW_MS = 15_000; // The server waits four times as long.
const MAX_FRAMES = 1000;

sessionStorage.tab ??= newSaveId(); // It outlives a reload, so that the tab gets its own frames again.
export const TAB = sessionStorage.tab;

/** @param {() => number[]} heldIds @param {(lost: number[]) => void} onLost */
export function keepLeases(heldIds, onLost) {
  /** Hold these frames, and those whose saves are still on their way. @param {number[]} ids */
  const hold = (ids) => {
    const frames = [...new Set([...ids, ...outbox.waiting().map((save) => save.frame)])].slice(0, MAX_FRAMES);
    return post(`${DATASET_API}/leases`, { tab: TAB, frames }, { keepalive: true }).catch(() => null);
  };
  const renew = async () => {
    const answer = document.hidden ? null : await hold(heldIds());
    if (answer?.lost.length) onLost(answer.lost);
  };
  setInterval(renew, RENEW_MS);
  addEventListener("visibilitychange", renew);
  addEventListener("pagehide", () => hold([]));
}
