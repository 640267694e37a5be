/** Keeps a page's figures fresh, and says whether this browser still holds unsent labels. */
import { request } from "../lib/api.js";
import { byId, counted, create, setText, sleep } from "../lib/dom.js";
import { outbox } from "../lib/outbox.js";
import "./forms.js";

const REFRESH_MS = 1500;
const BY_SCRIPT = { headers: { "X-Requested-With": "fetch" } }; // so that signing in does not lead to this page

function showUnsent() {
  const returned = outbox.returned();
  setText("unsent", outbox.summary(), Boolean(outbox.error));
  if (!returned.length) return;
  const link = { href: `/datasets/${returned[0].dataset}/label`, className: "problem" };
  byId("unsent").append(" ", create("a", link, `${counted(returned.length, "label")} to look at again`));
}

/** @param {HTMLElement} live */
async function keepFresh(live) {
  for (;;) {
    await sleep(REFRESH_MS);
    if (document.hidden) continue;
    const text = await request(location.href, BY_SCRIPT).then((page) => page.text()).catch(() => "");
    const fresh = new DOMParser().parseFromString(text, "text/html").getElementById("live");
    if (fresh && !live.matches(":active")) update(live, fresh);
  }
}

/** Replace only what differs, to keep focus and a half-made click. @param {Element} old @param {Element} fresh */
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const freshNodes = [...fresh.childNodes];
  if (old.childNodes.length !== freshNodes.length) return old.replaceChildren(...freshNodes);
  [...old.childNodes].forEach((node, i) => {
    const other = freshNodes[i];
    if (!node.cloneNode().isEqualNode(other.cloneNode())) node.replaceWith(other); // They differ in more than children.
    else if (node instanceof Element && other instanceof Element) update(node, other);
  });
}

outbox.watch(showUnsent);
if (byId("live")) keepFresh(byId("live"));
