/** Keeps the frames that this tab has been handed from going to anybody else, for as long as it is in use. */
import { post } from "./api.js";
import { newSaveId, outbox } from "./outbox.js";

const RENEW_MS = 15_000; // The server waits four times as long.
const MOST = 1000;

// It outlives a reload, so that the tab gets its own frames again.
export const TAB = (sessionStorage.tab ??= newSaveId());

/** @param {string} dataset @param {() => number[]} held @param {(lost: number[]) => void} onLost */
export function keepHolding(dataset, held, onLost) {
  /** A frame whose save is still on its way is held too. @param {number[]} own */
  const hold = (own) => {
    const frames = [...new Set([...own, ...outbox.waiting().map((save) => save.frame)])].slice(0, MOST);
    return post(`/api/datasets/${dataset}/leases`, { tab: TAB, frames }, { keepalive: true }).catch(() => ({ lost: [] }));
  };
  const renew = async () => {
    const { lost } = document.hidden ? { lost: [] } : await hold(held());
    if (lost.length) onLost(lost);
  };
  setInterval(renew, RENEW_MS);
  addEventListener("visibilitychange", renew);
  addEventListener("pagehide", () => hold([]));
}
