/** Changes to many frames, which the server makes at once or leaves to a job. */
import { get, post } from "./api.js";
import { pause } from "./dom.js";

/** Resolves to what the job says at its end. @param {number} id @param {(message: string, progress: number) => void} report */
export async function follow(id, report) {
  for (;;) {
    /** @type {JobProgress} */
    const job = await get(`/api/jobs/${id}`);
    if (job.status === "done") return job.message;
    if (job.status === "failed" || job.status === "cancelled") throw new Error(job.message);
    report(job.message, job.progress);
    await pause(200);
  }
}

/** @param {string} dataset @param {object | number} change what to do, or the id of a change to undo
 * @param {(message: string) => void} report @returns {Promise<{ message: string, edit: number | null }>} */
export async function edit(dataset, change, report) {
  const isUndo = typeof change === "number";
  const answer = await post(`/api/datasets/${dataset}/edits${isUndo ? `/${change}/undo` : ""}`, isUndo ? {} : change);
  if (!answer.job) return answer;
  const message = await follow(answer.job, (text, progress) => report(`${text} ${Math.round(100 * progress)}%`));
  return { message: isUndo ? message : `${message} The page Quality can undo it.`, edit: null };
}
