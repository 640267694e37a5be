/** The buttons and the contrast sliders beside the frame, and the keys. */
import { bindKeys, commandButton } from "../../lib/commands.js";
import { byId, create, setText } from "../../lib/dom.js";

/** @typedef {{ title: string, columns: number, commands: Command[] }} CommandGroup */

/** Build the panel, and return a function that brings it up to date.
 * @param {import("./session.js").LabellingSession} session @param {CommandGroup[]} groups
 * @param {Command[]} others that have keys too, but no button here */
export function buildPanel(session, groups, others) {
  const buttons = groups.flatMap(({ title, columns, commands }) => {
    const group = commands.map((command) => ({ command, button: commandButton(command, session.onChange) }));
    const grid = create("div", { className: `keys columns-${columns}` }, ...group.map(({ button }) => button));
    byId("levels").before(create("h2", {}, title), grid);
    return group;
  });
  bindKeys([...buttons.map(({ command }) => command), ...others], session.onChange);

  const sliders = /** @type {Record<string, HTMLInputElement>} */ ({ black: byId("black"), white: byId("white") });
  for (const slider of Object.values(sliders)) {
    slider.addEventListener("input", () => {
      session.pictures.levels = { black: sliders.black.valueAsNumber, white: sliders.white.valueAsNumber };
      session.onChange();
    });
    slider.addEventListener("pointerup", () => slider.blur()); // The arrow keys go back to nudging.
  }

  return () => {
    for (const { command, button } of buttons) {
      if (command.isOn && button.ariaPressed !== String(command.isOn())) button.ariaPressed = String(command.isOn());
      if (!command.nameNow || button.title === command.nameNow()) continue;
      button.title = command.nameNow();
      setText(button.getElementsByTagName("span")[0], button.title);
    }
    const { picture } = session;
    if (!picture) return;
    for (const [name, level] of Object.entries(session.pictures.levels ?? picture.automatic)) {
      Object.assign(sliders[name], { step: String(1 / picture.range), valueAsNumber: level });
      setText(`${name}-level`, String(Math.round(level * picture.range)));
    }
  };
}
