import "./page.js";
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";

const SAVED = { status: "saved", message: "", version: 0 };
const CONFLICT = { status: "conflict", message: "sam has labelled it meanwhile", version: 7 };
const saveOf = (id, frame = 1, more = {}) => ({ id, frame, base: 0, eyes: { only: { state: "closed" } }, ...more });
const idsOf = (saves) => saves.map((save) => save.id);

/** The server: it keeps each request, and answers with `outcome` after failing `failures` times. */
const server = { requests: [], outcome: SAVED, failures: 0 };
globalThis.fetch = async (address, { headers, body }) => {
  if (address === "/api/session") return Response.json({ csrf: "renewed" });
  const request = { csrf: headers["X-CSRFToken"], ...JSON.parse(body) };
  server.requests.push(request);
  if (server.failures-- > 0) throw new TypeError("Failed to fetch");
  return Response.json({ outcomes: request.saves.map(() => server.outcome) });
};

// Exactly as release 0.3.0 wrote them.
const LEFT_BEHIND = '{"save":{"id":"old","frame":3,"base":0,"eyes":{"only":{"state":"closed"}}},"dataset":"set"}';
localStorage.setItem("outbox/w1/ann%20b/000000000001/old", LEFT_BEHIND);
localStorage.setItem("outbox/w1/sam/000000000001/sams", LEFT_BEHIND);

const { outbox } = await import("../../static/lib/outbox.js");
const until = (isReached) => new Promise((resolve) => outbox.watch(() => isReached() && resolve()));
const allSent = () => until(() => !outbox.size());
await allSent();
const atStart = { requests: server.requests, keys: Object.keys(localStorage) };

beforeEach(() => {
  Object.assign(server, { requests: [], outcome: SAVED, failures: 0 });
  for (const key of Object.keys(localStorage)) localStorage.removeItem(key);
  localStorage.limitTo(Infinity);
});

test("a page sends what an earlier one left behind, and leaves another user's saves alone", () => {
  assert.deepEqual(atStart.requests, [{ csrf: "first", user: "ann b", saves: [saveOf("old", 3)] }]);
  assert.deepEqual(atStart.keys, ["outbox/w1/sam/000000000001/sams"]);
});

test("saves are stored at once, and sent in the order of adding, a hundred at a time", async () => {
  const saves = Array.from({ length: 120 }, (_, i) => saveOf(`save-${1000 - i}`, i));
  outbox.add(saves.slice(0, 9));
  outbox.add(saves.slice(9));
  assert.deepEqual([outbox.waiting(), outbox.summary(), server.requests], [saves, "Saving…", []]);
  await allSent();
  assert.deepEqual(server.requests.map((request) => request.saves), [saves.slice(0, 100), saves.slice(100)]);
  assert.equal(outbox.summary(), "");
});

test("a batch is cut short by its size, but always holds one save", async () => {
  outbox.add([saveOf("large", 1, { flag: "x".repeat(5_000_000) }), saveOf("a"), saveOf("b")]);
  await allSent();
  assert.deepEqual(server.requests.map((request) => idsOf(request.saves)), [["large"], ["a", "b"]]);
});

test("a save is kept until it is acknowledged, and sent again with a fresh token", async () => {
  server.failures = 1;
  outbox.add([saveOf("a")]);
  await until(() => outbox.error);
  assert.equal(outbox.summary(), "1 change not sent yet, kept in this browser. The server cannot be reached.");
  await allSent();
  const sent = server.requests.map(({ csrf, saves }) => [csrf, ...idsOf(saves)]);
  assert.deepEqual(sent, [["first", "a"], ["renewed", "a"]]);
  assert.equal(outbox.error, "");
});

test("a full store keeps none of the saves added together", async () => {
  localStorage.limitTo(2);
  outbox.add([saveOf("a")]);
  assert.throws(() => outbox.add([saveOf("b"), saveOf("c")]), /no room/);
  assert.deepEqual(idsOf(outbox.waiting()), ["a"]);
  await allSent();
});

test("a conflict comes back, and stays until it is dismissed or the frame is labelled again", async () => {
  server.outcome = CONFLICT;
  outbox.add([saveOf("a", 1), saveOf("b", 2)]);
  await allSent();
  assert.deepEqual(outbox.returned()[0], { save: saveOf("a", 1), dataset: "set", outcome: CONFLICT });
  server.outcome = SAVED;
  outbox.add([saveOf("c", 1), { id: "d", frame: 2, base: 0, flag: "only a comment" }]);
  await allSent();
  assert.deepEqual(outbox.returned().map(({ save }) => save.id), ["b"]);
  outbox.dismiss(saveOf("b", 2));
  assert.deepEqual(outbox.returned(), []);
});
