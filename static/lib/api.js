/** Requests to the server, and the jobs that some of them start. */
import { percent, sleep } from "./dom.js";

/** The dataset that this page is about, if any. */
export const DATASET = document.querySelector("[data-dataset]")?.getAttribute("data-dataset") ?? "";
export const DATASET_API = `/api/datasets/${DATASET}`;
export const RETRY_MS = 1000;
const TIMEOUT_MS = 30_000;
const JOB_POLL_MS = 200;

let csrf = document.body.dataset.csrf ?? "";

class ApiError extends Error {
  /** @param {number} status 0 if the server was not reached @param {string} message */
  constructor(status, message) {
    super(message);
    /** Whether the same request may succeed later. */
    this.isTransient = status === 0 || status === 401 || status === 429 || status >= 500;
  }
}

export const unreachable = () => Promise.reject(new ApiError(0, "The server cannot be reached."));
/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} address @param {RequestInit} [options] */
export async function request(address, options = {}) {
  const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options }).catch(unreachable);
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  const advice = response.status === 401 ? " Sign in again in another tab." : "";
  throw new ApiError(response.status, (body.error ?? `The server answered ${response.status}.`) + advice);
}

/** @param {string} address @param {RequestInit} [options] */
const requestJson = async (address, options) => (await request(address, options)).json().catch(unreachable);

/** @param {string} address */
export const get = (address) => requestJson(address);

/** @param {string} address @param {unknown} body @param {RequestInit} [options] */
export function post(address, body, options = {}) {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": csrf };
  return requestJson(address, { method: "POST", headers, body: JSON.stringify(body), ...options });
}

/** Fetch the token that requests must carry, which signing in again changes. */
export async function renewToken() {
  csrf = (await get("/api/session")).csrf;
  return csrf;
}

/** Repeat a request for as long as its failure may pass and its answer is wanted.
 * @template T @param {() => Promise<T>} attempt @param {(message: string) => boolean} stillWanted */
export async function withRetries(attempt, stillWanted) {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof ApiError && error.isTransient && stillWanted(error.message))) throw error;
      await sleep(RETRY_MS);
    }
  }
}

/** Wait for a job, and return its last message. The job goes on without the network, so the waiting does too.
 * @param {number} id @param {(job: JobProgress) => void} report */
export async function followJob(id, report) {
  let job = /** @type {JobProgress} */ ({ status: "queued", progress: 0, message: "" });
  const keepWaiting = (/** @type {string} */ fault) => {
    report({ ...job, message: `${fault} Still waiting to hear how the job went.` });
    return true;
  };
  for (;;) {
    job = await withRetries(() => get(`/api/jobs/${id}`), keepWaiting);
    if (job.status === "done") return job.message;
    if (job.status === "failed" || job.status === "cancelled") throw new Error(job.message);
    report(job);
    await sleep(JOB_POLL_MS);
  }
}

/** Change many frames, which the server does at once or leaves to a job.
 * @param {object | number} change what to do, or the id of an edit to undo
 * @param {(message: string) => void} report @returns {Promise<{ message: string, edit: number | null }>} */
export async function editFrames(change, report) {
  const isUndo = typeof change === "number";
  const answer = await post(`${DATASET_API}/edits${isUndo ? `/${change}/undo` : ""}`, isUndo ? {} : change);
  if (!answer.job) return answer;
  const message = await followJob(answer.job, (job) => report(`${job.message} ${percent(job.progress)}`));
  return { message: isUndo ? message : `${message} The page Quality can undo it.`, edit: null };
}
