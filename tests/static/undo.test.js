import assert from "node:assert/strict";
import { test } from "node:test";
import { UndoStack } from "../../static/lib/undo.js";

/** Make a stack with a step for each letter. */
function stackOf(letters, limit = 100) {
  const stack = new UndoStack(limit);
  for (const letter of letters) stack.push(letter);
  return stack;
}

const undo = (stack) => stack.undo(() => {});
const redo = (stack) => stack.redo(() => {});

test("steps are undone from the last, and redone from the first", () => {
  const stack = stackOf("ab");
  assert.deepEqual([undo(stack), undo(stack), undo(stack)], ["b", "a", undefined]);
  assert.deepEqual([redo(stack), redo(stack), redo(stack)], ["a", "b", undefined]);
});

test("a new step ends what could be redone", () => {
  const stack = stackOf("ab");
  undo(stack);
  stack.push("c");
  assert.deepEqual([redo(stack), stack.done], [undefined, ["a", "c"]]);
});

test("the oldest steps are forgotten", () => {
  assert.deepEqual(stackOf("abcde", 3).done, ["c", "d", "e"]);
});

test("a step that fails stays where it was, to be tried again", () => {
  const stack = stackOf("ab");
  assert.throws(() => stack.undo(() => assert.fail("no room")), /no room/);
  assert.equal(undo(stack), "b");
  assert.throws(() => stack.redo(() => assert.fail("no room")), /no room/);
  assert.equal(redo(stack), "b");
});
