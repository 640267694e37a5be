/** The upload page: files chosen or dropped, and the import that follows. */
import { followJob, messageOf, renewToken } from "../lib/api.js";
import { byId, counted, create, setText } from "../lib/dom.js";

const form = /** @type {HTMLFormElement} */ (byId("upload"));
const progress = /** @type {HTMLProgressElement} */ (byId("progress"));
let dropped = /** @type {{ file: File, path: string }[]} */ ([]);

/** @param {string} id */
const chosenFiles = (id) => /** @type {HTMLInputElement} */ (byId(id)).files ?? [];
/** Paths count from inside the chosen folder, as they do on the command line. @param {string} path */
const insideFolder = (path) => path.replace(/^[^/]*\//, "");

/** Send the form, and return the import's job. Unlike fetch, XMLHttpRequest tells how much has been sent.
 * @param {FormData} fields @param {string} csrf @returns {Promise<number>} */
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

/** @param {FileSystemEntry | File | null} item @returns {Promise<typeof dropped>} */
async function filesIn(item) {
  if (!item) return [];
  if (item instanceof File) return [{ file: item, path: item.name }];
  if (item.isFile) {
    const entry = /** @type {FileSystemFileEntry} */ (item);
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ file, path: item.fullPath.slice(1) }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (item).createReader();
  const found = [];
  for (;;) {
    /** A folder is listed a hundred entries at a time. @type {FileSystemEntry[]} */
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return found.flat();
    found.push(...(await Promise.all(entries.map(filesIn))));
  }
}

for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", type === "dragover");
  });
}

addEventListener("drop", async (event) => {
  const items = [...(event.dataTransfer?.items ?? [])].map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  dropped = (await Promise.all(items.map(filesIn))).flat();
  if (items.length === 1) dropped = dropped.map(({ file, path }) => ({ file, path: insideFolder(path) }));
  const bytes = dropped.reduce((sum, { file }) => sum + file.size, 0);
  setText("dropped", `${counted(dropped.length, "file")} dropped, ${(bytes / 1e6).toFixed(1)} MB.`);
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const fields = new FormData(form);
  for (const { file, path } of dropped) fields.append("files", file, path);
  for (const file of chosenFiles("files")) fields.append("files", file);
  for (const file of chosenFiles("folder")) fields.append("files", file, insideFolder(file.webkitRelativePath));
  form.inert = true;
  progress.hidden = false;
  try {
    setText("outcome", "Uploading");
    const summary = await followJob(await send(fields, await renewToken()), (job) => {
      progress.value = job.progress;
      setText("outcome", job.message);
    });
    setText("outcome", `${summary} `);
    byId("outcome").append(create("a", { href: `/datasets/${fields.get("dataset")}/label` }, "Start labelling"));
  } catch (error) {
    setText("outcome", `Nothing was added. ${messageOf(error)}`, true);
  }
  form.inert = false;
  progress.hidden = true;
});
