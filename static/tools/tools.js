/** The tools: what a click, a drag or a nudge does to a draft. A tool's half-made gesture ends with the tool. */
import {
  centreOf, circle, contains, distance, fitEdge, indexOfLeast, insertionIndex, outline, plus, scaled,
} from "../shapes/geometry.js";
import { EXTRA_PARTS, PARTS, position, radius, shapeOf } from "../shapes/pupil.js";
import { SHAPE_TYPES } from "../shapes/shape-types.js";
import { EMPTY, moved, replaced, withEllipse, withPart } from "./drafts.js";
/** @import { Editor } from "./editor.js" */

const GRIP = 9; // CSS pixels
const SLIP = 14; // CSS pixels that a click may slide, a pen's above all, without drawing a circle
const NEW_RADIUS = 40; // CSS pixels, of a circle that a click places
const CONTOUR_POINTS = 16; // of a contour begun from the ellipse

/** @type {Tool["nudge"]} */
const moveLabel = (draft, by) => (position(draft.pupil) ? moved(draft, by) : null);

/** Return the index of the handle under the pointer, or -1.
 * @param {Handle[]} handles @param {Point} point @param {number} zoom */
function gripped(handles, point, zoom) {
  const distances = handles.map(({ at }) => distance(at, point) * zoom);
  const nearest = indexOfLeast(distances);
  return distances[nearest] <= GRIP ? nearest : -1;
}

/** Make the tool that the others vary: it drags a part by its handles. @param {string} name @returns {Tool} */
function partTool(name, onFace = false) {
  const type = SHAPE_TYPES[PARTS[name]];
  const shape = (/** @type {Draft} */ draft) => shapeOf(draft.pupil, name);
  return {
    hint: "",
    ellipsePart: "ellipse",
    shape,
    withShape: (draft, changed) => withPart(draft, name, changed, onFace),
    handles: (draft, zoom) => (shape(draft) ? type.handles(shape(draft), zoom) : []),
    click: () => null,
    grab(draft, from, zoom) {
      const handles = this.handles(draft, zoom);
      const handle = handles[gripped(handles, from, zoom)];
      return handle ? (by) => this.withShape(draft, handle.moved(by)) : null;
    },
    nudge(draft, by) {
      return shape(draft) ? this.withShape(draft, type.moved(shape(draft), by)) : moveLabel(draft, by);
    },
    remove: (draft) => withPart(draft, name, null),
    clear: (draft) => (EXTRA_PARTS.includes(name) ? withPart(draft, name, null) : EMPTY),
  };
}

/** @param {string} name @returns {Tool} */
function pointTool(name, onFace = false) {
  const base = partTool(name, onFace);
  return {
    ...base,
    hint: `Click or drag to place the ${name} by itself.`,
    click: base.withShape,
    grab: (draft, from, zoom) => base.grab(draft, from, zoom) ?? ((by) => base.withShape(draft, plus(from, by))),
  };
}

/** Make the tool for points or a polygon. While there is no shape, it offers the starting points.
 * @param {string} name @param {(draft: Draft) => Point[]} startingPoints @returns {Tool} */
function pointsTool(name, startingPoints = () => []) {
  const base = partTool(name);
  const isPolygon = PARTS[name] === "polygon";
  let chosen = 0; // the point that keys act on
  let appending = !isPolygon; // point after point, rather than refining an outline
  /** @type {(draft: Draft) => Point[]} */
  const pointsOf = (draft) => base.shape(draft) ?? (appending ? [] : startingPoints(draft));
  return {
    ...base,
    hint: `Drag a point, or click to add one. Clear lays a new ${name}.`,
    handles(draft, zoom) {
      const handles = SHAPE_TYPES.points.handles(pointsOf(draft), zoom);
      return handles.map((handle, i) => (i === chosen ? { ...handle, marker: "chosen" } : handle));
    },
    click(draft, point, zoom) {
      const points = pointsOf(draft);
      appending ||= points.length < 3;
      chosen = gripped(this.handles(draft, zoom), point, zoom);
      if (chosen >= 0) return null;
      chosen = appending ? points.length : insertionIndex(points, point);
      return base.withShape(draft, points.toSpliced(chosen, 0, point));
    },
    grab(draft, from, zoom) {
      const handles = this.handles(draft, zoom);
      const near = gripped(handles, from, zoom);
      if (near < 0) return null;
      chosen = near;
      return (by) => base.withShape(draft, handles[near].moved(by));
    },
    nudge(draft, by) {
      const handle = this.handles(draft, 1)[chosen];
      return handle ? base.withShape(draft, handle.moved(by)) : moveLabel(draft, by);
    },
    remove(draft) {
      const rest = pointsOf(draft).toSpliced(chosen, 1);
      const isTooFew = pointsOf(draft).length <= (isPolygon ? 3 : 1);
      chosen = Math.max(0, chosen - 1);
      return base.shape(draft) ? base.withShape(draft, isTooFew ? null : rest) : null;
    },
    clear(draft) {
      appending = true;
      return base.remove(draft);
    },
    choosePoint(draft, step) {
      const count = pointsOf(draft).length;
      if (count) chosen = (chosen + step + count) % count;
    },
  };
}

/** @param {string} name @param {(draft: Draft, zoom: number) => Ellipse | null} areaOf in which a drag moves it
 * @param {(draft: Draft) => Draft} cleared what is left when a new circle is drawn @returns {Tool} */
function ellipseTool(name, areaOf = (draft) => shapeOf(draft.pupil, name), cleared = (draft) => draft) {
  const base = partTool(name);
  return {
    ...base,
    hint: `Drag the ${name} or its handles, or across it for a new circle.`,
    ellipsePart: name,
    click: (draft, point, zoom) => (base.shape(draft) ? null : base.withShape(draft, circle(point, NEW_RADIUS / zoom))),
    grab(draft, from, zoom) {
      const handles = base.handles(draft, zoom);
      const handle = handles[gripped(handles, from, zoom)];
      // A small ellipse lies wholly within its handles' grip, so near its centre it moves instead.
      const isOnHandle = handle && distance(from, handle.at) < distance(from, centreOf(base.shape(draft)));
      if (isOnHandle) return base.grab(draft, from, zoom);
      const area = areaOf(draft, zoom);
      if (area && contains(area, from)) return (by) => this.nudge(draft, by);
      return (by) => {
        const drawn = circle(plus(from, scaled(by, 0.5)), Math.hypot(...by) / 2); // from one side to the other
        return 2 * drawn.rx * zoom < SLIP ? null : base.withShape(cleared(draft), drawn);
      };
    },
  };
}

/** @param {Draft} draft @param {number} zoom */
function pupilArea({ pupil }, zoom) {
  const centre = position(pupil);
  return pupil.ellipse ?? (centre ? circle(centre, radius(pupil) ?? GRIP / zoom) : null);
}

/** The pupil's own ellipse tool moves or replaces its centre and contour too. @type {(editor: Editor) => Tool} */
const pupilTool = (editor) => ({
  ...ellipseTool("ellipse", pupilArea, (draft) => replaced(draft, EMPTY)),
  hint: "Click in the pupil to fit it, and again for another shape. Drag the shape or its handles, or a new circle.",
  click: (_, point, zoom) => editor.fitAt(point, zoom),
  nudge: moveLabel,
});

/** @returns {Tool} */
function edgeTool() {
  let points = /** @type {Point[]} */ ([]);
  /** @type {Tool["withShape"]} */
  const refit = (draft, changed) => {
    points = changed;
    const ellipse = fitEdge(points);
    return ellipse && withEllipse(draft, ellipse);
  };
  return {
    ...partTool("ellipse"),
    hint: "Click the visible edge: three points fit a circle, five an ellipse.",
    withShape: refit,
    handles: (_, zoom) => SHAPE_TYPES.points.handles(points, zoom),
    click: (draft, point) => refit(draft, [...points, point]),
    nudge(draft, by) {
      const last = this.handles(draft, 1).at(-1);
      return last ? refit(draft, last.moved(by)) : moveLabel(draft, by);
    },
    remove: (draft) => refit(draft, points.slice(0, -1)),
    unfinished: () => (points.length && !fitEdge(points) ? "Click more of the edge, or remove these points." : ""),
  };
}

/** @returns {Tool} */
const contourTool = () => ({
  ...pointsTool("contour", ({ pupil }) => (pupil.ellipse ? outline(pupil.ellipse, CONTOUR_POINTS) : [])),
  snapsToContour: true,
});

/** @returns {Tool} */
const panTool = () => ({
  ...partTool("ellipse"),
  hint: "Drag to move the view. The right and middle buttons do so with any tool.",
  handles: () => [],
  nudge: moveLabel,
  pans: true,
});

/** @type {Record<string, (name: string) => Tool>} */
const BY_SHAPE_TYPE = { point: pointTool, points: pointsTool, polygon: pointsTool, ellipse: ellipseTool };

/** The function that makes each tool. An extra part's is named "part:NAME".
 * @type {Record<string, (editor: Editor) => Tool>} */
export const TOOLS = {
  ellipse: pupilTool,
  edge: edgeTool,
  contour: contourTool,
  centre: (editor) => pointTool("centre", editor.onFace),
  pan: panTool,
};
for (const name of EXTRA_PARTS) TOOLS[`part:${name}`] = () => BY_SHAPE_TYPE[PARTS[name]](name);
