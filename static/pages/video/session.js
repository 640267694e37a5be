/** The labelling screen's session without its queue. A frame that is not listed has an id below 0 until it is. */
import { DATASET, DATASET_API, withRetries } from "../../lib/api.js";
import { notifyFailure } from "../../lib/notices.js";
import { isSamePupil } from "../../shapes/pupil.js";
import { faultIn } from "../label/checks.js";
import { LabellingSession } from "../label/session.js";
import { PATH, postFrame, videoAddress } from "./requests.js";
/** @import { Frame } from "../label/frame.js" */

export class WatchingSession extends LabellingSession {
  /** Told when a frame has been found right as it was. @type {(frame: Frame) => void} */
  onAccepted = () => {};
  /** @type {WeakMap<Frame, Promise<number>>} */
  #listings = new WeakMap();

  /** @param {Eye[]} eyes @param {() => void} onFrame @param {() => void} onChange */
  constructor(eyes, onFrame, onChange) {
    super(eyes, onFrame, onChange);
    const ofListed = this.pictures.addressOf;
    const ofUnlisted = (/** @type {number} */ id) => `${DATASET_API}/${videoAddress("/image", { index: -1 - id })}`;
    this.pictures.addressOf = (id) => (id > 0 ? ofListed(id) : ofUnlisted(id));
  }

  /** Fetch a frame and its lossless picture. @param {number} index @param {() => boolean} isWanted */
  fetch(index, isWanted) {
    return withRetries(async () => {
      const [frame] = await this.known.fetch(videoAddress("/frame", { index }));
      if (isWanted()) await this.pictures.load(frame.id);
      return frame;
    }, isWanted);
  }

  /** Put the frame in hand away. Any change to it is kept. */
  letGo() {
    if (!this.history.current) return;
    this.history.add(this.history.current); // It is now the last, so that none follows it.
    super.forward();
  }

  /** There is no queue to go on in. */
  forward() {
    this.onChange();
  }

  /** A notice may be about a frame of another file. @param {Frame} frame */
  visit(frame) {
    if (frame.detail.path === PATH) super.visit(frame);
    else location.assign(`/datasets/${DATASET}/label?frame=${frame.id}`);
  }

  /** @param {Frame} frame */
  async idOf(frame) {
    if (frame.id > 0) return frame.id;
    const listing = this.#listings.get(frame) ?? this.#list(frame).finally(() => this.#listings.delete(frame));
    this.#listings.set(frame, listing);
    return listing;
  }

  /** @param {Drafts} drafts */
  edit(drafts, continuing = false) {
    if (this.frame && !continuing) this.idOf(this.frame).catch(() => {}); // Its save tries again, and reports.
    super.edit(drafts, continuing);
  }

  /** Save it. After a correction it stays in view, so that the trace can be seen to mend. @returns {Outcome} */
  accept(drafts = this.frame?.drafts) {
    const { frame } = this;
    if (!frame || !drafts) return false;
    if (frame.id < 0 && !faultIn(frame, drafts)) {
      return this.idOf(frame).then(() => frame === this.frame && this.accept(drafts), notifyFailure);
    }
    const isAsItWas = frame.eyes.every((eye) => isSamePupil(drafts[eye].pupil, frame.state.unedited[eye].pupil));
    const goOn = (/** @type {boolean | void} */ outcome) => {
      if (outcome !== false && isAsItWas) this.onAccepted(frame);
      return outcome;
    };
    const outcome = super.accept(drafts);
    return outcome instanceof Promise ? outcome.then(goOn) : goOn(outcome);
  }

  /** Only the id is taken over: if a colleague has labelled the frame meanwhile, a save must meet that conflict.
   * @param {Frame} frame */
  async #list(frame) {
    const { id } = /** @type {FrameDetail} */ (await postFrame("/list", frame.detail.index));
    this.pictures.rename(frame.id, id);
    if (this.known.pinnedId === frame.id) this.known.pinnedId = id;
    Object.assign(frame, { id, detail: { ...frame.detail, id } });
    this.known.add(frame);
    return id;
  }
}
