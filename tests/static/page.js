/** What the modules expect of a browser, for a label with an extra part of each type. Import it before them. */
const parts = {
  centre: "point", ellipse: "ellipse", contour: "polygon",
  halo: "ellipse", spot: "point", glints: "points", lids: "polygon",
};

/** Its items are its own properties, as in a browser. */
class Storage {
  #room = Infinity;

  /** Refuse to hold more than so many items. */
  limitTo(room) {
    this.#room = room;
  }

  getItem(key) {
    return this[key] ?? null;
  }

  setItem(key, text) {
    if (Object.keys(this).length >= this.#room) throw new DOMException("Full", "QuotaExceededError");
    this[key] = text;
  }

  removeItem(key) {
    delete this[key];
  }
}

Object.assign(globalThis, {
  document: {
    body: { dataset: { workspace: "w1", user: "ann b", csrf: "first", parts: JSON.stringify(Object.entries(parts)) } },
    querySelector: () => ({ getAttribute: () => "set" }),
  },
  localStorage: new Storage(),
  addEventListener() {},
});
