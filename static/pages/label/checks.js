/** What stops a save, and what is asked before one. */
import { choose } from "../../lib/dialogs.js";
import { distance } from "../../shapes/geometry.js";
import { faultOf, position } from "../../shapes/pupil.js";
import { areSwapped } from "../../tools/eye-placer.js";
import { IS_FACE } from "./mode.js";
/** @import { Frame } from "./frame.js" */

const NEAREST_EYES = 4; // pixels
const SWAPPED = "The eyes look swapped. The subject's right eye belongs on the image's left, unless the image is "
  + "mirrored or upside down.";
/** @type {Record<string, string>} */
export const WARNINGS = {
  approved: "A reviewer has approved this label. A change returns it to review.",
  disputed: "Two people disagree about this frame. A change returns it to review.",
};

/** Say why these drafts cannot be saved, or return "". A label that stays as it is has no fault.
 * @param {Frame} frame @param {Drafts} drafts */
export function faultIn(frame, drafts) {
  const changed = frame.changedEyes(drafts);
  const [first, second] = frame.eyes.map((eye) => position(drafts[eye].pupil));
  const isOnePlace = first && second && distance(first, second) < NEAREST_EYES;
  if (changed.length && isOnePlace) return "Both eyes are in the same place.";
  for (const eye of changed) {
    const fault = faultOf(drafts[eye].pupil, frame.detail);
    if (fault) return eye === "only" ? fault : `The ${eye} eye: ${fault}`;
  }
  return "";
}

/** @param {Drafts} drafts */
const looksSwapped = (drafts) => IS_FACE && areSwapped(drafts);

/** Tell whether `confirm` has anything to ask. @param {Frame} frame @param {Drafts} drafts */
export const isDoubtful = (frame, drafts) => looksSwapped(drafts) || replacesProtected(frame, drafts);

/** Ask about a doubtful save. @param {Frame} frame @param {Drafts} drafts
 * @returns {Promise<"save" | "swap" | "cancel">} */
export async function confirm(frame, drafts) {
  const order = looksSwapped(drafts) ? await choose(SWAPPED, { W: "Swap them", Y: "Save as they are" }) : "Y";
  if (order !== "Y") return order ? "swap" : "cancel";
  if (!replacesProtected(frame, drafts)) return "save";
  return (await choose(WARNINGS[frame.protection], { Y: "Save the change" })) ? "save" : "cancel";
}

/** @param {Frame} frame @param {Drafts} drafts */
const replacesProtected = (frame, drafts) => frame.protection !== "" && frame.changedEyes(drafts).length > 0;
