/** One list of commands gives both the keys and the buttons, so neither can do what the other cannot. */
import { make } from "./dom.js";

/**
 * @typedef {object} Command
 * @property {string} name
 * @property {string[]} keys the first is shown; "Shift+" counts for letters and named keys, "Ctrl+" for Cmd too
 * @property {(repeat: boolean) => void} run
 * @property {string} [face] the button's text, where the name is too long
 * @property {boolean} [repeats] whether holding the key repeats it
 * @property {() => void} [release] for a command that lasts while it is held
 * @property {() => boolean} [isOn]
 * @property {boolean} [primary]
 * @property {boolean} [movesOn] whether a double click would do it to a frame that nobody has seen
 */

const DOUBLE_CLICK_MS = 300;
/** @type {Record<string, string>} */
const SHORT = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", "Shift+": "⇧", Delete: "Del", Escape: "Esc" };

/** @param {KeyboardEvent} event */
function keyName(event) {
  // With a layout that has no Latin letters, a key goes by its place.
  const letter = /^\P{Script=Latin}$/u.test(event.key) && /\p{L}/u.test(event.key) && /^Key(.)$/.exec(event.code)?.[1];
  const key = event.key === " " ? "Space" : letter || (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  const control = (event.ctrlKey || event.metaKey) && !event.altKey;
  return `${control ? "Ctrl+" : ""}${event.shiftKey && /^[A-Z]/.test(key) ? "Shift+" : ""}${key}`;
}

/** Whether the focused control has a use of its own for the key. @param {KeyboardEvent} event */
function belongsToControl({ target, key }) {
  if (!(target instanceof Element)) return false;
  if (target.closest("dialog[open]")) return true;
  if (target.matches("input[type=range]")) return key.startsWith("Arrow");
  return target.matches("button, a") && !target.closest("dialog") && (key === "Enter" || key === " ");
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
    command.run(event.repeat);
    afterwards();
  });
  const release = (/** @type {(Command | undefined)[]} */ held) => {
    for (const command of held) command?.release?.();
    if (held.some((command) => command?.release)) afterwards();
  };
  addEventListener("keyup", (event) => release([byKey.get(keyName(event).replace(/^(Ctrl\+)?(Shift\+)?/, ""))]));
  addEventListener("blur", () => release(commands));
}

/** Returns the button, and a function that shows whether its command is on.
 * @param {Command} command @param {() => void} afterwards */
export function commandButton(command, afterwards) {
  const key = command.keys[0]?.replace(/Arrow\w+|Shift\+|Delete|Escape/g, (name) => SHORT[name]);
  const face = command.face ?? command.name;
  const button = make("button", { type: "button", title: command.name, className: command.primary ? "primary" : "" });
  button.append(...(face ? [make("span", {}, face)] : []), ...(key ? [make("kbd", {}, key)] : []));
  if (face !== command.name) button.prepend(make("span", { className: "unseen" }, command.name));
  const act = (/** @type {() => void} */ action) => () => {
    action();
    afterwards();
  };
  // A clicked button takes no focus, so Enter goes on meaning "accept".
  button.addEventListener("mousedown", (event) => {
    event.preventDefault();
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
  });
  const run = act(() => command.run(false));
  if (command.release) {
    for (const type of ["pointerdown", "keydown"]) button.addEventListener(type, run);
    for (const type of ["pointerup", "pointerleave", "keyup", "blur"]) button.addEventListener(type, act(command.release));
  } else {
    let last = -Infinity;
    button.addEventListener("click", (event) => {
      if (!(command.movesOn && event.detail > 1 && event.timeStamp - last < DOUBLE_CLICK_MS)) run();
      last = event.timeStamp;
    });
  }
  const refresh = () => {
    const pressed = command.isOn ? String(command.isOn()) : null;
    if (button.ariaPressed !== pressed) button.ariaPressed = pressed;
  };
  return { button, refresh };
}
