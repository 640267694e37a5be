/** The video that the page is about, and requests for it. */
import { DATASET_API, get, post } from "../../lib/api.js";

export const PATH = new URLSearchParams(location.search).get("path") ?? "";

/** Return an address within the dataset's API. @param {string} route @param {Record<string, unknown>} query */
export function videoAddress(route, query = {}) {
  const fields = Object.entries({ path: PATH, ...query }).map(([name, value]) => [name, String(value)]);
  return `video${route}?${new URLSearchParams(fields)}`;
}

/** @param {string} route @param {Record<string, unknown>} [query] */
export const getVideo = (route, query) => get(`${DATASET_API}/${videoAddress(route, query)}`);

/** @param {string} route @param {number} index */
export const postFrame = (route, index) => post(`${DATASET_API}/video${route}`, { path: PATH, index });

/** Return a function that runs a task, one at a time. Calls that come meanwhile run it once more afterwards.
 * @param {() => Promise<void>} task which must not fail */
export function oneAtATime(task) {
  let running = /** @type {Promise<void> | null} */ (null);
  let isDue = false;
  const run = async () => {
    while (isDue) {
      isDue = false;
      await task();
    }
    running = null;
  };
  return () => {
    isDue = true;
    return (running ??= run());
  };
}
