/** Asks before a form does what cannot be undone, and fills a form in again after the server has refused it.
 * The browser would not, since no page is cached. */
import { byId, create } from "../lib/dom.js";

const SENT = "sent form"; // in this tab's storage, from sending a form until the next page that is no error
const UNSENT = "#unsent"; // The server adds it to the address of a form that needed its user to sign in first.
const NOT_KEPT = ["hidden", "password", "file"];

/** @typedef {[string, string][]} Fields */
/** @typedef {{ page: string, posted?: string, form: string, fields: Fields, isRefused?: boolean }} SentForm */

/** @param {HTMLFormElement} form */
const keyOf = (form) => `${form.getAttribute("id")} ${form.getAttribute("action")}`;
/** @param {HTMLFormElement} form */
const controlsOf = (form) =>
  /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll("input, select, textarea")]).filter(
    (control) => !NOT_KEPT.includes(control.type),
  );
/** @param {HTMLInputElement} control */
const isTick = (control) => ["checkbox", "radio"].includes(control.type);
const thisPage = () => location.pathname + location.search;
/** @returns {SentForm | null} */
const lastSent = () => JSON.parse(sessionStorage.getItem(SENT) ?? "null");
/** @param {SentForm} sent */
const remember = (sent) => sessionStorage.setItem(SENT, JSON.stringify(sent));

/** @param {HTMLFormElement} form @param {Fields} fields */
export function fillIn(form, fields) {
  for (const control of controlsOf(form)) {
    const fits = (/** @type {string} */ value) => !isTick(control) || value === control.value;
    const index = fields.findIndex(([name, value]) => name === control.name && fits(value));
    if (isTick(control)) control.checked = index >= 0;
    if (index < 0) continue;
    control.value = fields.splice(index, 1)[0][1];
    if (control.value) control.closest("details")?.setAttribute("open", "");
  }
}

/** Return to the form. A page that was itself the answer to a form is asked for again, as history cannot show it. */
function goBack() {
  const sent = lastSent();
  if (!sent?.posted) return history.back();
  const fields = /** @type {Fields} */ (JSON.parse(sent.posted));
  const inputs = fields.map(([name, value]) => create("input", { type: "hidden", name, value }));
  document.body.appendChild(create("form", { method: "post", action: sent.page }, ...inputs)).submit();
}

addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) event.preventDefault();
  if (event.defaultPrevented) return;
  const filled = controlsOf(form).filter((control) => control.checked || !isTick(control));
  const fields = /** @type {Fields} */ (filled.map(({ name, value }) => [name, value]));
  remember({ page: thisPage(), posted: document.body.dataset.posted, form: keyOf(form), fields });
});

addEventListener("pageshow", () => {
  const sent = lastSent();
  if (!sent) return;
  if (byId("back")) return remember({ ...sent, isRefused: true });
  sessionStorage.removeItem(SENT);
  const form = [...document.forms].find((each) => keyOf(each) === sent.form);
  if (form && sent.page === thisPage() && (sent.isRefused || location.hash === UNSENT)) fillIn(form, sent.fields);
});

if (byId("back")) {
  byId("back").hidden = history.length === 1;
  byId("back").addEventListener("click", goBack);
}
