import "./page.js";
import assert from "node:assert/strict";
import { test } from "node:test";
import { circle, outline } from "../../static/shapes/geometry.js";
import { EXTRA_PARTS, NO_PUPIL, faultOf, position } from "../../static/shapes/pupil.js";
import { EMPTY, proposed, replaced, stored, withState } from "../../static/tools/drafts.js";
import { TOOLS } from "../../static/tools/tools.js";

const FRAME = { width: 200, height: 160 };
const ZOOM = 4;
const EXTRAS = { halo: circle([100, 80], 40), spot: [10, 10], glints: [[95, 75]], lids: [[0, 8], [9, 2], [19, 8]] };
const ELLIPSE = circle([100, 80], 20);
const DRAFT = proposed({ state: "open", centre: [100, 80], ellipse: ELLIPSE, contour: outline(ELLIPSE, 8), ...EXTRAS });

const tool = (name) => TOOLS[name]({ onFace: false });
const extrasOf = ({ pupil }) => Object.fromEntries(EXTRA_PARTS.map((name) => [name, pupil[name]]));

const CORRECTIONS = {
  "resizing the ellipse": () => tool("ellipse").grab(DRAFT, [120, 80], ZOOM)([5, 0]),
  "drawing a new circle": () => tool("ellipse").grab(DRAFT, [20, 20], ZOOM)([10, 10]),
  "removing the ellipse": () => tool("ellipse").remove(DRAFT),
  "placing the centre outside the ellipse": () => tool("centre").click(DRAFT, [20, 20], ZOOM),
  "clearing the contour": () => tool("contour").clear(DRAFT),
  "closing the eye": () => withState(DRAFT, "closed", false),
  "taking another pupil": () => replaced(DRAFT, proposed({ ...NO_PUPIL, state: "hidden", halo: null })),
};
for (const [name, correct] of Object.entries(CORRECTIONS)) {
  test(`${name} keeps the extra parts`, () => {
    assert.notDeepEqual(correct().pupil, DRAFT.pupil);
    assert.deepEqual(extrasOf(correct()), EXTRAS);
  });
}

test("moving the pupil moves every part, and drops a contour only if it was proposed", () => {
  const moved = tool("ellipse").nudge(DRAFT, [1, 2]);
  assert.deepEqual(moved.pupil, {
    state: "open", centre: [101, 82], ellipse: circle([101, 82], 20), contour: null,
    halo: circle([101, 82], 40), spot: [11, 12], glints: [[96, 77]], lids: [[1, 10], [10, 4], [20, 10]],
  });
  assert.deepEqual(tool("ellipse").nudge({ ...DRAFT, contourEdited: true }, [1, 2]).pupil.contour[0], [121, 82]);
});

test("a centre follows an edit of the outline, unless it was placed by itself", () => {
  const contour = [[0, 0], [10, 0], [30, 0], [0, 30]];
  const edited = (centre) => tool("contour").grab(stored({ ...NO_PUPIL, centre, contour }), [0, 30], ZOOM)([0, 30]);
  const centres = [null, [10, 10.01], [12, 10]].map((centre) => position(edited(centre).pupil).map(Math.round));
  assert.deepEqual(centres, [[10, 20], [10, 20], [12, 10]]);
});

for (const name of EXTRA_PARTS) {
  test(`the tool for ${name} changes, clears and begins that part alone`, () => {
    const nudged = tool(`part:${name}`).nudge(DRAFT, [1, 2]).pupil;
    assert.notDeepEqual(nudged[name], EXTRAS[name]);
    assert.deepEqual({ ...nudged, [name]: EXTRAS[name] }, DRAFT.pupil);
    assert.deepEqual(tool(`part:${name}`).clear(DRAFT).pupil, { ...DRAFT.pupil, [name]: null });
    const { [name]: begun, ...rest } = tool(`part:${name}`).click(EMPTY, [50, 50], ZOOM).pupil;
    assert.deepEqual([Boolean(begun), rest], [true, NO_PUPIL]);
  });
}

test("an extra part is checked like any other, and is enough for a label", () => {
  assert.match(faultOf(NO_PUPIL, FRAME), /Place the pupil/);
  assert.equal(faultOf({ ...NO_PUPIL, spot: [1, 1] }, FRAME), "");
  assert.match(faultOf({ ...DRAFT.pupil, lids: [[1, 1]] }, FRAME), /needs three points/);
  assert.match(faultOf({ ...DRAFT.pupil, glints: [[900, 1]] }, FRAME), /far outside/);
});
