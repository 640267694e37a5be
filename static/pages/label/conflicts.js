/** Brings a frame into line with what the person decides about a save that met a conflict, or was refused. */
import { showSaveOutcomes } from "../../lib/notices.js";
/** @import { LabellingSession } from "./session.js" */

/** @param {LabellingSession} session */
export function watchConflicts(session) {
  showSaveOutcomes((frameId) => showTheirs(session, frameId), (frameId, resent) => settle(session, frameId, resent));
}

/** @param {LabellingSession} session @param {number} frameId */
async function showTheirs(session, frameId) {
  session.known.get(frameId)?.discardEdits();
  const frame = await session.reload(frameId);
  if (frame) session.visit(frame);
}

/** Learn a frame's label after a conflict.
 * @param {LabellingSession} session @param {number} frameId @param {Save} [resent] the save that prevails */
async function settle(session, frameId, resent) {
  const known = session.known.get(frameId);
  if (known) known.generation++;
  if (resent) known?.follow(resent);
  else known?.discardEdits();
  const frame = await session.reload(frameId);
  if (frame && resent) session.changes.addResent(frame, resent);
}
