import { describe, get, renewToken } from "./api.js";
import { byId, make, pause, say } from "./dom.js";

/** @type {HTMLFormElement} */
const form = byId("upload");
/** @type {HTMLProgressElement} */
const progress = byId("progress");
const outcome = byId("outcome");

/** @param {string} id */
const chosen = (id) => [...(/** @type {HTMLInputElement} */ (byId(id)).files ?? [])];

/** XMLHttpRequest, since fetch cannot tell how much of a body has been sent.
 * @param {FormData} fields @param {string} csrf @returns {Promise<number>} the import's job */
function send(fields, csrf) {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open("POST", "/api/uploads");
    call.setRequestHeader("X-CSRFToken", csrf);
    call.responseType = "json";
    call.upload.onprogress = (event) => (progress.value = event.loaded / event.total);
    call.onerror = () => reject(new Error("The upload was cut off. Nothing was added."));
    call.onload = () =>
      call.status === 202 ? resolve(call.response.job) : reject(new Error(call.response?.error ?? call.statusText));
    call.send(fields);
  });
}

/** @param {number} id */
async function follow(id) {
  for (;;) {
    const job = await get(`/api/jobs/${id}`);
    if (job.status === "done") return job.message;
    if (job.status === "failed" || job.status === "cancelled") throw new Error(`Nothing was added. ${job.message}`);
    progress.value = job.progress;
    say(outcome, job.message);
    await pause(200);
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const fields = new FormData(form);
  for (const file of chosen("files")) fields.append("files", file);
  // Paths count from inside the chosen folder, as they do on the command line.
  for (const file of chosen("folder")) fields.append("files", file, file.webkitRelativePath.replace(/^[^/]*\//, ""));
  form.inert = true;
  progress.hidden = false;
  try {
    say(outcome, "Uploading");
    say(outcome, `${await follow(await send(fields, await renewToken()))} `);
    outcome.append(make("a", { href: `/datasets/${fields.get("dataset")}/label` }, "Start labelling"));
  } catch (error) {
    say(outcome, describe(error), true);
  }
  form.inert = false;
  progress.hidden = true;
});
