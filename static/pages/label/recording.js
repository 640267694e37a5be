/** A frame's neighbours in time: stepping to them, and copying the label of the one before. */
import { notify, notifyFailure } from "../../lib/notices.js";
import { replaced } from "../../tools/drafts.js";
import { ORDER } from "./mode.js";
/** @import { Frame } from "./frame.js" */
/** @import { LabellingSession } from "./session.js" */

/** Show the next or the previous frame of the recording, and return whether it is in view.
 * @param {LabellingSession} session @param {"next" | "previous"} way */
export async function step(session, way) {
  const { frame } = session;
  if (!frame) return false;
  try {
    const found = await neighbour(session, frame, way);
    await session.pictures.load(found.id).catch(() => {}); // The session tries again, and reports.
    if (session.frame === frame) session.visit(found, true);
    return session.frame === found;
  } catch (error) {
    return notifyFailure(error);
  }
}

/** Copy the label of the frame before the one in hand. @param {LabellingSession} session @returns {Outcome} */
export function copyPrevious(session) {
  const { frame, steppedFrom, known } = session;
  if (!frame) return false;
  const { path, time, index } = frame.detail;
  const isInOrder = ORDER === "imported" || (time !== null && index > 0);
  const older = known.get(frame.id - 1); // A video's frames get their ids in whatever order they are opened.
  const isOlderBefore = time === null ? isInOrder : older?.detail.path === path && older.detail.index === index - 1;
  const previous = known.get(frame.previousId) ?? (isOlderBefore ? older : undefined);
  const lastShown = steppedFrom ?? session.history.earlier.findLast(hasLabel);

  const copyFrom = (/** @type {Frame | undefined} */ before) => {
    const source = [before, lastShown].find(hasLabel);
    if (session.frame !== frame) return false;
    if (source) session.edit(frame.mapDrafts((draft, eye) => replaced(draft, source.drafts[eye])));
    notify(source ? `Copied from ${source.name}.` : "The frame before this one has no label to copy.");
    return Boolean(source);
  };
  const isOnItsOwn = frame.queued && !steppedFrom && !isInOrder; // Its neighbours by name may be anybody's eyes.
  if (previous || isOnItsOwn) return copyFrom(previous);
  const inVideo = `video/frame?${new URLSearchParams({ path, index: String(index), previous: "1" })}`; // lists none
  const found = time === null ? neighbour(session, frame, "previous") : known.fetch(inVideo).then(([one]) => one);
  return found.then(copyFrom, () => copyFrom(undefined));
}

/** Tell whether a person has said what is on it, saved or not. @param {Frame | undefined} frame */
const hasLabel = (frame) => Boolean(frame?.saved || frame?.edited);

/** @param {LabellingSession} session @param {Frame} frame @param {"next" | "previous"} way */
async function neighbour(session, frame, way) {
  const [found] = await session.known.fetch(`frames/${frame.id}/neighbour?way=${way}`);
  if (way === "next") found.previousId = frame.id;
  else frame.previousId = found.id;
  return found;
}
