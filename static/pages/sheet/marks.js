/** The tiles marked wrong on a sheet that is not saved yet. The browser keeps them, so they outlast a reload. */
import { STORAGE_SCOPE } from "../../lib/outbox.js";

/** @param {number | string} mark a frame's id, or a spot check's draw */
const keyOf = (mark) => `wrong/${STORAGE_SCOPE}/${mark}`;

/** @param {number | string} mark */
export const isMarked = (mark) => localStorage.getItem(keyOf(mark)) !== null;

/** Throws if there is no room. @param {number | string} mark @param {boolean} isWrong */
export function setMark(mark, isWrong) {
  if (isWrong) localStorage.setItem(keyOf(mark), "");
  else localStorage.removeItem(keyOf(mark));
}
