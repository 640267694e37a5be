/** Properties checked on random shapes, the same ones on every run. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { circle } from "../../static/shapes/geometry.js";

const CASES = 300;

/** Add a test that checks a property many times, handing it a source of random values. */
export function property(name, check) {
  test(name, () => {
    let state = 1;
    const number = (low, high) => {
      state = (state * 48271) % 2147483647; // Park and Miller's generator
      return low + (high - low) * (state / 2147483647);
    };
    const point = () => [number(0, 200), number(0, 160)];
    const points = () => Array.from({ length: Math.floor(number(3, 9)) }, point);
    const ellipse = () => ({ ...circle(point(), number(5, 40)), ry: number(5, 40), angle: number(0, 360) });
    for (let i = 0; i < CASES; i++) check({ number, point, points, polygon: points, ellipse });
  });
}

/** Compare two numbers, or two shapes number by number. */
export function assertNear(actual, expected, tolerance = 1e-6) {
  if (typeof expected === "number") {
    return assert.ok(Math.abs(actual - expected) <= tolerance, `${actual} is not ${expected}`);
  }
  assert.deepEqual(Object.keys(actual), Object.keys(expected));
  for (const key of Object.keys(expected)) assertNear(actual[key], expected[key], tolerance);
}
