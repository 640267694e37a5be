/** Steps that can be undone and redone. One that `isJoined` goes with the step before it.
 * @template {{ isJoined?: boolean }} Step */
export class UndoStack {
  /** The oldest first. @type {Step[]} */
  done = [];
  /** @type {Step[]} */
  #undone = [];

  /** @param {number} limit how many steps to keep, though joined ones are never parted */
  constructor(limit) {
    this.limit = limit;
  }

  /** @param {Step} step */
  push(step) {
    this.done.push(step);
    const oldestKept = this.done.findLastIndex((old, i) => !old.isJoined && i <= this.done.length - this.limit);
    this.done.splice(0, oldestKept);
    this.#undone = [];
  }

  /** Undo the last step and those joined to it, and return the earliest. A step whose `revert` throws stays done.
   * @param {(step: Step) => void} revert @returns {Step | undefined} */
  undo(revert) {
    const step = this.done.at(-1);
    if (!step) return undefined;
    revert(step);
    this.#undone.push(...this.done.splice(-1));
    return step.isJoined ? (this.undo(revert) ?? step) : step;
  }

  /** Redo the next step and those joined to it, and return the latest.
   * @param {(step: Step) => Step} repeat returns the step to keep in its place @returns {Step | undefined} */
  redo(repeat) {
    const step = this.#undone.at(-1);
    if (!step) return undefined;
    this.done.push(repeat(step));
    this.#undone.pop();
    return this.#undone.at(-1)?.isJoined ? this.redo(repeat) : step;
  }

  /** @param {(step: Step) => boolean} isKept */
  keepOnly(isKept) {
    this.done = this.done.filter(isKept);
    this.#undone = this.#undone.filter(isKept);
  }
}
