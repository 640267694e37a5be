/** Keeps the frames that this tab has been handed from going to anybody else, and learns what has become of them. */
import { DATASET_API, get, post } from "./api.js";
import { sleep } from "./dom.js";
import { newSaveId, outbox } from "./outbox.js";

const RENEW_MS = 15_000; // The server waits four times as long.
const CHECK_MS = 1500;
const MAX_FRAMES = 1000;

sessionStorage.tab ??= newSaveId(); // It outlives a reload, so that the tab gets its own frames again.
export const TAB = sessionStorage.tab;

/** @param {() => number[]} heldIds @param {(news: QueueChanges) => void} onNews */
export function keepLeases(heldIds, onNews, isReview = false) {
  /** Hold these frames, and those whose saves are still on their way. @param {number[]} ids */
  const hold = (ids) => {
    const frames = [...new Set([...ids, ...outbox.waiting().map((save) => save.frame)])].slice(0, MAX_FRAMES);
    const body = { tab: TAB, frames, review: isReview };
    post(`${DATASET_API}/leases`, body, { keepalive: true }).catch(() => {}); // The outbox reports a lost server.
  };
  const renew = () => document.hidden || hold(heldIds());
  setInterval(renew, RENEW_MS);
  addEventListener("visibilitychange", renew);
  addEventListener("pagehide", () => hold([]));
  keepChecking(heldIds, onNews, isReview);
}

/** @param {() => number[]} heldIds @param {(news: QueueChanges) => void} onNews @param {boolean} isReview */
async function keepChecking(heldIds, onNews, isReview) {
  let wake = () => {};
  outbox.watchOutcomes(() => wake());
  for (;;) {
    const acknowledged = new Promise((resolve) => (wake = () => resolve(null)));
    const news = document.hidden ? null : await check(heldIds(), isReview).catch(() => null);
    if (news) onNews(news);
    await Promise.race([sleep(CHECK_MS), acknowledged]);
  }
}

/** @param {number[]} ids @param {boolean} isReview @returns {Promise<QueueChanges>} */
async function check(ids, isReview) {
  const address = `${DATASET_API}/leases?tab=${TAB}&frames=${ids.slice(0, MAX_FRAMES)}${isReview ? "&review=1" : ""}`;
  const { answer, unsent } = await outbox.racing(() => get(address));
  const isCurrent = (/** @type {number} */ id) => !unsent.some((save) => save.frame === id);
  return { ...answer, lost: answer.lost.filter(isCurrent), sent_back: answer.sent_back.filter(isCurrent) };
}
