/** One list of commands gives both the keys and the buttons, so neither can do what the other cannot. */
import { isDialogOpen } from "./dialogs.js";
import { create } from "./dom.js";
import { notify } from "./notices.js";

const DOUBLE_CLICK_MS = 300;
const LONGEST_WAIT_MS = 5000; // A key that has waited longer was not pressed for what is there now.
/** @type {Record<string, string>} */
const KEY_SYMBOLS = {
  ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", "Shift+": "⇧", Delete: "Del", Escape: "Esc",
};

/** Name a key without its modifiers. @param {KeyboardEvent} event */
function plainKeyName({ key, code }) {
  if (key === " ") return "Space";
  // With a layout that has no Latin letters, a key goes by its position.
  if (/^(?!\p{Script=Latin})\p{L}$/u.test(key) && code.startsWith("Key")) return code.slice("Key".length);
  return key.length === 1 ? key.toUpperCase() : key;
}

/** @param {KeyboardEvent} event */
function keyName(event) {
  const key = plainKeyName(event);
  const control = (event.ctrlKey || event.metaKey) && !event.altKey;
  return `${control ? "Ctrl+" : ""}${event.shiftKey && /^[A-Z]/.test(key) ? "Shift+" : ""}${key}`;
}

/** Tell whether the focused control has a use of its own for the key. @param {KeyboardEvent} event */
function belongsToControl({ target, key }) {
  if (!(target instanceof Element)) return false;
  if (target.closest("dialog[open]")) return true;
  if (target.matches("input[type=range]")) return key.startsWith("Arrow");
  return target.matches("button, a") && !target.closest("dialog") && (key === "Enter" || key === " ");
}

/** The commands that were given while another awaits the server, or null if none does.
 * @type {{ command: Command, at: number }[] | null} */
let typedAhead = null;

/** Run a command, or keep it until the one before has finished, so that quick keys act in their order.
 * @param {Command} command @param {boolean} isRepeat @param {() => void} afterwards */
function perform(command, isRepeat, afterwards, at = performance.now()) {
  if (typedAhead && !command.release) {
    if (!isRepeat) typedAhead.push({ command, at });
    return;
  }
  const outcome = command.run(isRepeat);
  afterwards();
  if (outcome instanceof Promise) finish(outcome, afterwards);
}

/** Wait for a command, then run those typed ahead. After one that failed, they could save the wrong frame.
 * @param {Promise<unknown>} outcome @param {() => void} afterwards */
async function finish(outcome, afterwards) {
  const waiting = (typedAhead = /** @type {NonNullable<typeof typedAhead>} */ ([]));
  document.body.ariaBusy = "true";
  const hasFailed = (await outcome.finally(() => (typedAhead = document.body.ariaBusy = null))) === false;
  afterwards();
  for (const { command, at } of waiting) {
    const isUnsafe = hasFailed || performance.now() - at > LONGEST_WAIT_MS;
    if (isDialogOpen() || (isUnsafe && command.movesOn)) {
      return notify(`"${command.name}" and any later keys were not carried out.`);
    }
    perform(command, false, afterwards, hasFailed ? -Infinity : at);
  }
}

/** @param {Command | undefined} command @param {() => void} afterwards */
function release(command, afterwards) {
  if (!command?.release) return;
  command.release();
  afterwards();
}

/** @param {Command[]} commands @param {() => void} afterwards */
export function bindKeys(commands, afterwards) {
  const byKey = new Map(commands.flatMap((command) => command.keys.map((key) => [key, command])));
  addEventListener("keydown", (event) => {
    const command = byKey.get(keyName(event));
    if (belongsToControl(event)) {
      // A held Enter would press a focused button over and over.
      if (event.repeat && event.key === "Enter" && event.target instanceof HTMLButtonElement) event.preventDefault();
      return;
    }
    if (!command || (event.altKey && /^(Arrow|[a-z]$)/i.test(event.key))) return;
    event.preventDefault();
    if (event.repeat && !command.repeats) return;
    perform(command, event.repeat, afterwards);
  });
  addEventListener("keyup", (event) => release(byKey.get(plainKeyName(event)), afterwards));
  addEventListener("blur", () => commands.forEach((command) => release(command, afterwards)));
}

/** @param {Command} command @param {() => void} afterwards */
export function commandButton(command, afterwards) {
  const { name, text = name, keys: [key] } = command;
  const button = create("button", { type: "button", title: name, className: command.primary ? "primary" : "" });
  if (text !== name) button.append(create("span", { className: "unseen" }, name));
  if (text) button.append(create("span", {}, text));
  if (key) button.append(create("kbd", {}, key.replace(/\w+\+?/g, (word) => KEY_SYMBOLS[word] ?? word)));
  // A clicked button takes no focus, so Enter goes on meaning "accept".
  button.addEventListener("mousedown", (event) => {
    event.preventDefault();
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
  });
  const run = () => perform(command, false, afterwards);
  if (command.release) {
    const stop = () => release(command, afterwards);
    for (const type of ["pointerdown", "keydown"]) button.addEventListener(type, run);
    for (const type of ["pointerup", "pointerleave", "keyup", "blur"]) button.addEventListener(type, stop);
    return button;
  }
  let clickedAt = -Infinity;
  button.addEventListener("click", (event) => {
    const isDouble = event.detail > 1 && event.timeStamp - clickedAt < DOUBLE_CLICK_MS;
    if (!(command.movesOn && isDouble)) run();
    clickedAt = event.timeStamp;
  });
  return button;
}
