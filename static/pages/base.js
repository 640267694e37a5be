/** Keeps a page's figures fresh, and says whether this browser still holds unsent labels. */
import { request } from "../lib/api.js";
import { byId, counted, make, pause, say } from "../lib/dom.js";
import { outbox } from "../lib/outbox.js";

const REFRESH_MS = 1500;

function showUnsent() {
  const returned = outbox.returned();
  say(byId("unsent"), outbox.summary(), Boolean(outbox.trouble));
  if (returned.length) {
    const href = `/datasets/${returned[0].dataset}/label`;
    byId("unsent").append(" ", make("a", { href, className: "problem" }, `${counted(returned.length, "label")} to look at again`));
  }
}

/** @param {HTMLElement} live */
async function keepFresh(live) {
  for (;;) {
    await pause(REFRESH_MS);
    const text = document.hidden ? "" : await request(location.href).then((page) => page.text(), () => "");
    const fresh = new DOMParser().parseFromString(text, "text/html").getElementById("live");
    if (fresh && !live.matches(":active")) update(live, fresh);
  }
}

/** Replaces only what differs, so that focus and a half-made click survive.
 * @param {Element} old @param {Element} fresh */
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const sameShell = (/** @type {Node} */ a, /** @type {Node} */ b) => a.cloneNode().isEqualNode(b.cloneNode());
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  if (olds.length !== news.length) return old.replaceChildren(...news);
  olds.forEach((node, i) => {
    const other = news[i];
    if (!sameShell(node, other)) node.replaceWith(other);
    else if (node instanceof Element && other instanceof Element) update(node, other);
  });
}

outbox.addEventListener("change", showUnsent);
showUnsent();
if (byId("live")) keepFresh(byId("live"));
document.getElementById("back")?.addEventListener("click", () => history.back()); // to a form as it was filled in
