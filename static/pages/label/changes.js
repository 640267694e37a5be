/** Edits and saves of frames, as steps that can be undone and redone. What saves throws if the outbox has no room. */
import { newSaveId, outbox } from "../../lib/outbox.js";
import { UndoStack } from "../../lib/undo.js";
/** @import { Frame, FrameState } from "./frame.js" */

/** What happened to one frame. With a `content`, it was saved.
 * @typedef {{ frame: Frame, generation: number, before: FrameState, after: FrameState, content?: SaveContent,
 *   saveId?: string }} Change */
/** What one key or gesture did, and on which frame. One that `replacesUnknown` saved over a label never seen here.
 * @typedef {{ frame: Frame, changes: Change[], movesOn?: boolean, replacesUnknown?: boolean }} Step */

const UNDOABLE = 100;

/** Tell whether the frame is still as this page left it. @param {Change} change */
export const isCurrent = (change) => change.generation === change.frame.generation;

/** @param {Frame} frame @param {FrameState} after @param {SaveContent} [content] @returns {Change} */
const changeOf = (frame, after, content) => (
  { frame, generation: frame.generation, before: frame.state, after, content }
);

export class Changes {
  labelledCount = 0; // frames labelled on this page, less those taken back
  /** @type {UndoStack<Step>} */
  #steps = new UndoStack(UNDOABLE);

  /** @param {Frame} frame @param {Drafts} drafts @param {boolean} continuing part of the last edit's gesture */
  edit(frame, drafts, continuing) {
    const after = { ...frame.state, drafts };
    const last = this.#steps.done.at(-1)?.changes[0];
    if (continuing && last?.after === frame.state && !last.content) frame.state = last.after = after;
    else this.#do({ frame, changes: [changeOf(frame, after)] });
  }

  /** Make these drafts the frame's label. @param {Frame} frame @param {Drafts} drafts */
  save(frame, drafts) {
    const content = { ...frame.contentOf(drafts), seconds: Number(frame.seconds.toFixed(3)) || undefined };
    this.#do({ frame, changes: [changeOf(frame, frame.stateAfter(content, drafts), content)], movesOn: true });
    frame.seconds = 0;
  }

  /** Label all of these frames or none, in one step. That says nothing of the pace, so it is not timed.
   * @param {Frame} inHand @param {Frame[]} frames @param {(frame: Frame) => Drafts} draftsOf */
  saveAll(inHand, frames, draftsOf) {
    const changes = frames.map((frame) => {
      const drafts = draftsOf(frame);
      const content = frame.contentOf(drafts);
      return changeOf(frame, frame.stateAfter(content, drafts), content);
    });
    this.#do({ frame: inHand, changes });
  }

  /** @param {Frame} frame @param {SaveContent} content with a `flag` @param {boolean} movesOn */
  comment(frame, content, movesOn) {
    this.#do({ frame, changes: [changeOf(frame, frame.stateAfter(content), content)], movesOn });
  }

  /** Make a step of a save that was sent again, to prevail in a conflict. @param {Frame} frame @param {Save} save */
  addResent(frame, save) {
    const change = { ...changeOf(frame, frame.state, save), saveId: save.id };
    this.#steps.push({ frame, changes: [change], replacesUnknown: true });
  }

  undo() {
    return this.#steps.undo(({ changes }) => {
      const current = changes.filter(isCurrent);
      send(current.filter(({ content }) => content), ({ saveId }) => ({ undoes: saveId }));
      for (const { frame, before } of current) this.#setState(frame, before);
    });
  }

  redo = () => this.#steps.redo((step) => this.#apply(step));

  /** @param {Step} step */
  #do(step) {
    this.#apply(step);
    this.#steps.push(step);
  }

  /** @param {Step} step */
  #apply({ changes }) {
    const current = changes.filter(isCurrent);
    const saved = current.filter(({ content }) => content);
    send(saved, ({ content }) => content).forEach((save, i) => (saved[i].saveId = save.id));
    for (const { frame, after } of current) this.#setState(frame, after);
  }

  /** @param {Frame} frame @param {FrameState} state */
  #setState(frame, state) {
    const counted = () => (frame.saved && !frame.detail.second ? 1 : 0);
    this.labelledCount -= counted();
    frame.state = state;
    this.labelledCount += counted();
  }
}

/** Put a save for each change in the outbox, and return them.
 * @param {Change[]} changes @param {(change: Change) => SaveContent | undefined} contentOf */
function send(changes, contentOf) {
  const saves = changes.map((change) => ({ ...contentOf(change), ...change.frame.position, id: newSaveId() }));
  if (saves.length) outbox.add(saves);
  changes.forEach(({ frame }, i) => frame.follow(saves[i]));
  return saves;
}
