/** What the upload page and the preview share: following a job, and saying how an import ended. */
import { followJob, get, messageOf, withRetries } from "../lib/api.js";
import { byId, create, setText } from "../lib/dom.js";

export const progress = /** @type {HTMLProgressElement} */ (byId("progress"));

/** A failure of which it is certain that it added nothing. */
export class Refusal extends Error {}

/** Repeat a request until the server answers it. @template T @param {() => Promise<T>} attempt */
export const patiently = (attempt) =>
  withRetries(attempt, (message) => {
    setText("outcome", `${message} Trying again.`);
    return true;
  });

/** Wait for an import or a preview, and return its message. @param {number} id */
export async function follow(id) {
  try {
    return await followJob(id, (job) => {
      progress.value = job.progress;
      setText("outcome", job.message);
    });
  } catch (error) {
    const job = /** @type {JobProgress} */ (await patiently(() => get(`/api/jobs/${id}`)));
    if (job.status === "done") return job.message; // A cancellation came too late.
    throw job.status === "failed" ? new Refusal(job.message) : error;
  }
}

/** @param {string} summary @param {string} dataset */
export function showImported(summary, dataset) {
  setText("outcome", `${summary}\n`);
  const link = (/** @type {string} */ page, /** @type {string} */ text) =>
    create("a", { href: `/datasets/${dataset}/${page}` }, text);
  byId("outcome").append(link("label", "Start labelling"), " · ", link("imports", "Undo…"));
}

/** Unfold the options that a refusal names. @param {string} message */
export function showOptionsOf(message) {
  const named = new Set(message.match(/--[a-z-]+/g));
  for (const flag of document.querySelectorAll(".flag")) {
    if (named.has(flag.textContent ?? "")) flag.closest("details")?.setAttribute("open", "");
  }
}

/** @param {unknown} error */
export function showFailure(error) {
  setText("outcome", `${error instanceof Refusal ? "Nothing was added. " : ""}${messageOf(error)}`, true);
  showOptionsOf(messageOf(error));
}
