/** One object for each frame, whether it came from the queue, by its address, by stepping or in a range. */
import { DATASET_API, get } from "../../lib/api.js";
import { outbox } from "../../lib/outbox.js";
import { Frame } from "./frame.js";

export class KnownFrames {
  /** The frame in view, which changes under the person's eyes only if they ask, or their label teaches it. */
  pinnedId = 0;
  /** A frame is forgotten once nothing on the page refers to it. @type {Map<number, WeakRef<Frame>>} */
  #byId = new Map();
  #forgotten = new FinalizationRegistry((/** @type {number} */ id) => this.get(id) ?? this.#byId.delete(id));

  /** @param {Eye[]} eyes */
  constructor(eyes) {
    this.eyes = eyes;
  }

  /** @param {number} frameId */
  get = (frameId) => this.#byId.get(frameId)?.deref();

  /** Ask the server for one frame or several, and return them up to date.
   * @param {string} address within the dataset's API
   * @param {(frame: Frame, detail: FrameDetail) => boolean} updatesPinned @returns {Promise<Frame[]>} */
  async fetch(address, updatesPinned = () => false) {
    const { answer, unsent } = await outbox.racing(() => get(`${DATASET_API}/${address}`));
    const savesByFrame = Map.groupBy(unsent, (save) => save.frame);
    return (answer.frames ?? [answer]).map((/** @type {FrameDetail} */ detail) => {
      const [known, saves] = [this.get(detail.id), savesByFrame.get(detail.id)];
      // With a save on its way, the page knows better than the server.
      if (known && !saves && (known.id !== this.pinnedId || updatesPinned(known, detail))) known.update(detail);
      return known ?? this.add(new Frame(detail, this.eyes, saves ?? []));
    });
  }

  /** Know a frame by the id that it has now. @param {Frame} frame */
  add(frame) {
    this.#byId.set(frame.id, new WeakRef(frame));
    this.#forgotten.register(frame, frame.id);
    return frame;
  }
}
