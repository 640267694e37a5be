/** The preview of an upload: other options for the same files, and then their import or their end. */
import { post, renewToken, request } from "../lib/api.js";
import { byId, setText } from "../lib/dom.js";
import { fillIn } from "./forms.js";
import { follow, patiently, progress, showFailure, showImported, showOptionsOf } from "./importing.js";

const form = /** @type {HTMLFormElement} */ (byId("options"));
const importButton = /** @type {HTMLButtonElement} */ (byId("import"));
const { key = "", job = "", fields = "[]", ready } = byId("preview").dataset;
const query = `?${new URLSearchParams({ key, job })}`;
const stated = () => JSON.stringify([...new FormData(form)]);

/** Do something that takes the server, with the page's controls out of reach. @param {() => Promise<void>} work */
async function busy(work) {
  byId("actions").inert = form.inert = true;
  progress.hidden = false;
  await work().catch(showFailure);
  byId("actions").inert = form.inert = false;
  progress.hidden = true;
}

/** @param {string} action */
const ask = (action) => patiently(() => renewToken().then(() => post(`/api/previews/${action}${query}`, {})));

/** Put a row of the table of meanings among the lines of --map. @param {HTMLInputElement} input */
function mapFrom(input) {
  const { name = "" } = input.dataset;
  const others = form.mapping.value.split("\n").filter((/** @type {string} */ line) => {
    return line.trim() && line.slice(0, line.lastIndexOf("=")).trim() !== name;
  });
  form.mapping.value = [...others, ...(input.value.trim() ? [`${name}=${input.value.trim()}`] : [])].join("\n");
  form.mapping.closest("details").open = true;
}

fillIn(form, JSON.parse(fields));
showOptionsOf(byId("preview").querySelector("[role=alert]")?.textContent ?? "");
const previewed = stated();
const mayImport = !importButton.disabled;

addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement && "name" in target.dataset) mapFrom(target);
  const isChanged = stated() !== previewed;
  importButton.disabled = isChanged || !mayImport;
  byId("again").classList.toggle("primary", importButton.disabled);
  setText("outcome", isChanged ? "The options have changed. Preview again to see what they do." : "");
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const body = new FormData(form);
  busy(async () => {
    await request(`/api/previews${query}`, { method: "POST", body, headers: { "X-CSRFToken": await renewToken() } });
    location.reload();
  });
});

importButton.addEventListener("click", () =>
  busy(async () => {
    const started = await ask("import");
    byId("preview").hidden = byId("actions").hidden = true; // The files wait no longer, however it ends.
    setText(/** @type {HTMLElement} */ (document.querySelector("h1")), "Import");
    showImported(await follow(started.job), String(new FormData(form).get("dataset")));
  }),
);

byId("discard").addEventListener("click", () =>
  busy(async () => {
    await ask("discard");
    location.assign("/upload?discarded=1");
  }),
);

if (!ready) {
  progress.hidden = false;
  follow(Number(job))
    .then(() => location.reload(), showFailure)
    .finally(() => (progress.hidden = true));
}
