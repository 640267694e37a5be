/** The upload page: files chosen or dropped, and the preview or the import that follows. */
import { RETRY_MS, get, renewToken } from "../lib/api.js";
import { byId, counted, setText, sleep } from "../lib/dom.js";
import { Refusal, follow, patiently, progress, showFailure, showImported } from "./importing.js";

const MOST_SENDINGS = 3;
const FIELDS_OF_ONE_UPLOAD = ["subject", "prefix"];

const form = /** @type {HTMLFormElement} */ (byId("upload"));
const [filesInput, folderInput] = /** @type {HTMLInputElement[]} */ (["files", "folder"].map(byId));
let dropped = /** @type {{ file: File, path: string }[]} */ ([]);
let droppedFolder = "";

/** Paths count from inside the chosen folder, whose name is sent by itself. @param {string} path */
const insideFolder = (path) => path.replace(/^[^/]*\//, "");
const folderOf = (path = "") => (path.includes("/") ? path.split("/")[0] : "");
const chosenFolder = () => folderOf(folderInput.files?.[0]?.webkitRelativePath) || droppedFolder;

const chosenFiles = () => [
  ...dropped,
  ...[...(filesInput.files ?? [])].map((file) => ({ file, path: file.name })),
  ...[...(folderInput.files ?? [])].map((file) => ({ file, path: insideFolder(file.webkitRelativePath) })),
];

function showChosen() {
  const chosen = chosenFiles();
  const megabytes = chosen.reduce((sum, { file }) => sum + file.size, 0) / 1e6;
  setText("chosen", chosen.length ? `${counted(chosen.length, "file")} to upload, ${megabytes.toFixed(1)} MB.` : "");
  byId("clear").hidden = !chosen.length;
}

function clearChosen() {
  dropped = [];
  droppedFolder = "";
  filesInput.value = folderInput.value = "";
  showChosen();
}

/** Send the form. Unlike fetch, XMLHttpRequest tells how much has been sent.
 * @param {string} address @param {FormData} fields @param {string} csrf
 * @returns {Promise<XMLHttpRequest>} whose status is 0 if no answer came */
function send(address, fields, csrf) {
  return new Promise((resolve) => {
    const call = new XMLHttpRequest();
    call.open("POST", address);
    call.setRequestHeader("X-CSRFToken", csrf);
    call.responseType = "json";
    call.upload.onprogress = (event) => (progress.value = event.loaded / event.total);
    call.onloadend = () => resolve(call);
    call.send(fields);
  });
}

/** Upload, and return the job. By the key in its address the server knows an upload whose answer was lost.
 * @param {string} address @param {FormData} fields @returns {Promise<number>} */
async function upload(address, fields) {
  let cause = "";
  for (let sending = 0; sending < MOST_SENDINGS; sending++) {
    const csrf = await patiently(renewToken);
    setText("outcome", "Uploading");
    const { status, response } = await send(address, fields, csrf);
    if (status === 202 && response) return response.job;
    cause = response?.error ?? (status ? `The server answered ${status}.` : "The upload was cut off.");
    if (status >= 400 && status < 500) throw new Refusal(cause);
    await sleep(RETRY_MS);
    const { job } = await patiently(() => get(address));
    if (job) return job;
  }
  throw new Error(`${cause} If it has arrived after all, the page Models and jobs lists it.`);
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
  droppedFolder = items.length === 1 ? folderOf(dropped[0]?.path) : "";
  if (droppedFolder) dropped = dropped.map(({ file, path }) => ({ file, path: insideFolder(path) }));
  showChosen();
});

for (const input of [filesInput, folderInput]) input.addEventListener("change", showChosen);
byId("clear").addEventListener("click", clearChosen);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const fields = new FormData(form);
  for (const { file, path } of chosenFiles()) fields.append("files", file, path);
  fields.append("folder", chosenFolder());
  const query = `?key=${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  form.inert = true;
  progress.hidden = false;
  try {
    if (event.submitter === byId("preview")) {
      await upload(`/api/previews${query}`, fields);
      location.assign(`/upload/preview${query}`);
    } else {
      showImported(await follow(await upload(`/api/uploads${query}`, fields)), String(fields.get("dataset")));
    }
    clearChosen();
    for (const name of FIELDS_OF_ONE_UPLOAD) form[name].value = "";
  } catch (error) {
    showFailure(error);
  }
  form.inert = false;
  progress.hidden = true;
});
