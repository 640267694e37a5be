import assert from "node:assert/strict";
import { test } from "node:test";
import { UndoStack } from "../../static/lib/undo.js";

/** Make a stack with a step for each letter. A capital is joined to the step before it. */
function stackOf(letters, limit = 100) {
  const stack = new UndoStack(limit);
  for (const name of letters) stack.push({ name, isJoined: name === name.toUpperCase() });
  return stack;
}

const doneIn = (stack) => stack.done.map((step) => step.name).join("");
const undo = (stack) => stack.undo(() => {})?.name;
const redo = (stack) => stack.redo((step) => step)?.name;

test("steps are undone from the last, and redone from the first", () => {
  const stack = stackOf("ab");
  assert.deepEqual([undo(stack), undo(stack), undo(stack)], ["b", "a", undefined]);
  assert.deepEqual([redo(stack), redo(stack), redo(stack)], ["a", "b", undefined]);
});

test("a new step ends what could be redone", () => {
  const stack = stackOf("ab");
  undo(stack);
  stack.push({ name: "c" });
  assert.deepEqual([redo(stack), doneIn(stack)], [undefined, "ac"]);
});

test("joined steps go and come back together", () => {
  const stack = stackOf("abCDe");
  const reverted = [];
  undo(stack);
  assert.equal(stack.undo((step) => reverted.push(step.name)).name, "b");
  assert.deepEqual(reverted, ["D", "C", "b"]);
  assert.deepEqual([redo(stack), doneIn(stack)], ["D", "abCD"]);
});

test("the oldest steps are forgotten, but joined ones are never parted", () => {
  assert.equal(doneIn(stackOf("abcde", 3)), "cde");
  assert.equal(doneIn(stackOf("abCDEf", 3)), "bCDEf");
  assert.equal(doneIn(stackOf("abCDEfgh", 3)), "fgh");
});

test("a step that fails stays where it was, to be tried again", () => {
  const stack = stackOf("aBC");
  const failAtB = (step) => (step.name === "B" ? assert.fail("no room") : step);
  assert.throws(() => stack.undo(failAtB), /no room/);
  assert.deepEqual([doneIn(stack), undo(stack)], ["aB", "a"]);
  assert.throws(() => stack.redo(failAtB), /no room/);
  assert.deepEqual([doneIn(stack), redo(stack)], ["a", "C"]);
});

test("redo keeps the step that repeating it returns", () => {
  const stack = stackOf("a");
  undo(stack);
  stack.redo(() => ({ name: "z" }));
  assert.equal(doneIn(stack), "z");
});

test("steps that are dropped can be neither undone nor redone", () => {
  const stack = stackOf("abcb");
  undo(stack);
  stack.keepOnly((step) => step.name !== "b");
  assert.deepEqual([redo(stack), doneIn(stack)], [undefined, "ac"]);
});
