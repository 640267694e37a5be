/** Steps that can be undone and redone. @template Step */
export class UndoStack {
  /** The oldest first. @type {Step[]} */
  done = [];
  /** @type {Step[]} */
  undone = [];

  /** @param {number} limit how many steps to keep */
  constructor(limit) {
    this.limit = limit;
  }

  /** @param {Step} step */
  push(step) {
    this.done = [...this.done, step].slice(-this.limit);
    this.undone = [];
  }

  /** Undo the last step, and return it. If `revert` throws, it stays done. @param {(step: Step) => void} revert */
  undo = (revert) => moveLast(this.done, this.undone, revert);
  /** Redo the next step, and return it. If `repeat` throws, it stays undone. @param {(step: Step) => void} repeat */
  redo = (repeat) => moveLast(this.undone, this.done, repeat);
}

/** @template Step @param {Step[]} from @param {Step[]} to @param {(step: Step) => void} action */
function moveLast(from, to, action) {
  const step = from.at(-1);
  if (step) action(step);
  to.push(...from.splice(-1));
  return step;
}
