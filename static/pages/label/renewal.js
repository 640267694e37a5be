/** Fetches the proposals in hand and ahead again, once a label or a region has changed them. */
import { isDialogOpen } from "../../lib/dialogs.js";
import { distance } from "../../shapes/geometry.js";
import { position, radius } from "../../shapes/pupil.js";
import { hasOtherEyes } from "./mode.js";
/** @import { Frame } from "./frame.js" */

const MOST_FETCHED = 100;
const PLAIN_CHANGE = 1; // pixels; a proposal in view that would move by less is left alone

export class ProposalRenewal {
  /** The key for which each frame was last fetched, so that once is enough. @type {WeakMap<Frame, number>} */
  #asked = new WeakMap();

  /** @param {import("./stage.js").Stage} stage */
  constructor(stage) {
    this.stage = stage;
    this.session = stage.session;
  }

  /** @param {QueueChanges["proposal_keys"]} keys that the frames' proposals should have */
  async follow(keys) {
    const outdated = Object.entries(keys).flatMap(([id, key]) => {
      const frame = this.session.known.get(Number(id));
      if (!frame || frame.detail.proposal_key === key || this.#asked.get(frame) === key) return [];
      this.#asked.set(frame, key);
      return [frame];
    });
    const inHand = this.session.history.current;
    await this.#fetch(outdated.filter((frame) => frame === inHand)); // by itself, since the person waits for it
    await this.#fetch(outdated.filter((frame) => frame !== inHand).slice(0, MOST_FETCHED));
  }

  /** @param {Frame[]} frames */
  async #fetch(frames) {
    if (!frames.length) return;
    const { session } = this;
    let hasChangedInView = false;
    const updatesPinned = (/** @type {Frame} */ frame, /** @type {FrameDetail} */ detail) => {
      hasChangedInView = frame === session.frame && this.#isUntouched(frame, detail) && differs(frame, detail);
      return hasChangedInView || frame !== session.frame;
    };
    try {
      await session.known.fetch(`proposals?frames=${frames.map((frame) => frame.id)}`, updatesPinned);
      // The server would refuse every label of this page.
      if (frames.some((frame) => hasOtherEyes(frame.detail))) location.reload();
    } catch {
      for (const frame of frames) this.#asked.delete(frame); // The next check tries again.
    }
    if (hasChangedInView) session.showRenewed();
  }

  /** Tell whether nobody, here or elsewhere, has begun to work on the frame. @param {Frame} frame
   * @param {FrameDetail} detail */
  #isUntouched(frame, detail) {
    const isAtWork = this.stage.isInUse || isDialogOpen();
    return !isAtWork && !frame.edited && !frame.saved && detail.version === frame.detail.version;
  }
}

/** @param {Frame} frame @param {FrameDetail} detail */
function differs(frame, detail) {
  return frame.eyes.some((eye) => looksOther(frame.state.proposal.eyes[eye]?.pupil, detail.proposal.eyes[eye]?.pupil));
}

/** Tell whether a person would see a change. @param {Pupil | undefined} shown @param {Pupil | undefined} fresh */
export function looksOther(shown, fresh) {
  const [here, there] = [shown, fresh].map((pupil) => pupil && position(pupil));
  if (!(shown && fresh && here && there)) return (shown?.state ?? null) !== (fresh?.state ?? null);
  const growth = Math.abs((radius(shown) ?? 0) - (radius(fresh) ?? 0));
  return shown.state !== fresh.state || Math.max(distance(here, there), growth) > PLAIN_CHANGE;
}
