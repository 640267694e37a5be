import { describe, renewToken } from "../lib/api.js";
import { byId, counted, make, say } from "../lib/dom.js";
import { follow } from "../lib/edits.js";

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
    call.onerror = () => reject(new Error("The upload was cut off."));
    call.onload = () =>
      call.status === 202 ? resolve(call.response.job) : reject(new Error(call.response?.error ?? call.statusText));
    call.send(fields);
  });
}

/** @param {FileSystemEntry} entry @returns {Promise<[File, string][]>} */
async function filesIn(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject));
    return [[file, entry.fullPath.slice(1)]];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const found = [];
  for (;;) {
    /** A folder is listed a hundred entries at a time. @type {FileSystemEntry[]} */
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!some.length) return found.flat();
    found.push(...(await Promise.all(some.map(filesIn))));
  }
}

/** With their paths. @type {[File, string][]} */
let dropped = [];

for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", type === "dragover");
  });
}

addEventListener("drop", async (event) => {
  const items = [...(event.dataTransfer?.items ?? [])].map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  const found = await Promise.all(items.map((item) => (item instanceof File ? [[item, item.name]] : item ? filesIn(item) : [])));
  const isOneFolder = items.length === 1 && !(items[0] instanceof File) && items[0]?.isDirectory;
  dropped = /** @type {[File, string][]} */ (found.flat()).map(([file, path]) => [file, isOneFolder ? path.replace(/^[^/]*\//, "") : path]);
  const bytes = dropped.reduce((sum, [file]) => sum + file.size, 0);
  say(byId("dropped"), `${counted(dropped.length, "file")} dropped, ${(bytes / 1e6).toFixed(1)} MB.`);
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const fields = new FormData(form);
  for (const [file, path] of dropped) fields.append("files", file, path);
  for (const file of chosen("files")) fields.append("files", file);
  // Paths count from inside the chosen folder, as they do on the command line.
  for (const file of chosen("folder")) fields.append("files", file, file.webkitRelativePath.replace(/^[^/]*\//, ""));
  form.inert = true;
  progress.hidden = false;
  try {
    say(outcome, "Uploading");
    const summary = await follow(await send(fields, await renewToken()), (message, done) => {
      progress.value = done;
      say(outcome, message);
    });
    say(outcome, `${summary} `);
    outcome.append(make("a", { href: `/datasets/${fields.get("dataset")}/label` }, "Start labelling"));
  } catch (error) {
    say(outcome, `Nothing was added. ${describe(error)}`, true);
  }
  form.inert = false;
  progress.hidden = true;
});
