/** The buttons and the contrast sliders beside the frame. */
import { commandButton } from "../../lib/commands.js";
import { byId, make, say } from "../../lib/dom.js";

/** Returns a function that brings the panel up to date.
 * @param {import("./actions.js").Group[]} groups @param {import("./stage.js").Stage} stage @param {() => void} redraw */
export function buildPanel(groups, stage, redraw) {
  const refreshers = groups.flatMap(({ title, columns, commands }) => {
    const made = commands.map((command) => commandButton(command, redraw));
    const grid = make("div", { className: `keys columns-${columns}` }, ...made.map(({ button }) => button));
    byId("levels").before(make("h2", {}, title), grid);
    return made.map(({ refresh }) => refresh);
  });

  const points = /** @type {const} */ (["black", "white"]);
  const sliders = points.map((point) => /** @type {HTMLInputElement} */ (byId(point)));
  for (const slider of sliders) {
    slider.addEventListener("input", () => {
      stage.levels = { black: sliders[0].valueAsNumber, white: sliders[1].valueAsNumber };
      redraw();
    });
    slider.addEventListener("pointerup", () => slider.blur()); // The arrow keys go back to nudging.
  }

  return () => {
    for (const refresh of refreshers) refresh();
    const { picture } = stage.sitting;
    if (!picture) return;
    const levels = stage.levels ?? picture.automatic;
    points.forEach((point, i) => {
      Object.assign(sliders[i], { step: String(1 / picture.range), valueAsNumber: levels[point] });
      say(byId(`${point}-level`), String(Math.round(levels[point] * picture.range)));
    });
  };
}
