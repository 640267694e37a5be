import { pause } from "./dom.js";

export const RETRY_MS = 1000;
const TIMEOUT_MS = 30_000;

let csrf = document.body.dataset.csrf ?? "";

export class ApiError extends Error {
  /** @param {number} status 0 if the server was not reached @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether the same request may succeed later. */
  get passing() {
    return this.status === 0 || this.status === 401 || this.status === 429 || this.status >= 500;
  }
}

/** @param {string} address @param {RequestInit} [options] */
export async function request(address, options = {}) {
  const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options }).catch(() => {
    throw new ApiError(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  const advice = response.status === 401 ? " Sign in again in another tab." : "";
  throw new ApiError(response.status, (body.error ?? `The server answered ${response.status}.`) + advice);
}

/** @param {string} address */
export const get = async (address) => (await request(address)).json();

/** @param {string} address @param {unknown} body @param {RequestInit} [options] */
export async function post(address, body, options = {}) {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": csrf };
  return (await request(address, { method: "POST", headers, body: JSON.stringify(body), ...options })).json();
}

/** Signing in again changes the token that requests must carry. */
export async function renewToken() {
  ({ csrf } = await get("/api/session"));
  return csrf;
}

/** @param {unknown} error */
export const describe = (error) => (error instanceof Error ? error.message : String(error));

/** Repeats a request for as long as its failure may pass and its answer is wanted.
 * @template T @param {() => Promise<T>} attempt @param {(message: string) => boolean} stillWanted @returns {Promise<T>} */
export async function persistently(attempt, stillWanted) {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof ApiError && error.passing && stillWanted(error.message))) throw error;
      await pause(RETRY_MS);
    }
  }
}
