/** The frames marked wrong on a sheet that is not saved yet. The browser keeps them, so they outlast a reload. */
import { STORAGE_SCOPE } from "../../lib/outbox.js";

/** @param {number} frameId */
const keyOf = (frameId) => `wrong/${STORAGE_SCOPE}/${frameId}`;

/** @param {number} frameId */
export const isMarked = (frameId) => localStorage.getItem(keyOf(frameId)) !== null;

/** Throws if there is no room. @param {number} frameId @param {boolean} isWrong */
export function setMark(frameId, isWrong) {
  if (isWrong) localStorage.setItem(keyOf(frameId), "");
  else localStorage.removeItem(keyOf(frameId));
}
