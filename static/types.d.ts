/** The pages' own types. What the server sends and takes is in api.d.ts. */
type ByEye<T> = Partial<Record<Eye, T>>;
interface Size { width: number; height: number }

/** A pupil being edited, and which of its parts a person placed rather than the model. */
interface Draft { pupil: Pupil; centrePlaced: boolean; contourEdited: boolean }
type Drafts = Record<string, Draft>; // by eye

/** A place where a shape can be dragged. Without a `marker` it is not drawn. */
interface Handle<Shape = any> { at: Point; marker?: Marker; moved(by: Point): Shape }
type Marker = "square" | "knob" | "dot" | "chosen";

interface ShapeType<Shape = any> {
  moved(shape: Shape, by: Point): Shape;
  /** Say why the server would refuse it on such a frame, or return "". */
  fault(shape: Shape, name: string, frame: Size): string;
  handles(shape: Shape, zoom: number): Handle<Shape>[];
  draw(painter: import("./canvas/painter.js").Painter, shape: Shape, colour: string): void;
  /** Draw it so that it stands apart from the label under it. */
  drawAlternative(painter: import("./canvas/painter.js").Painter, shape: Shape): void;
}

/** Each gesture returns the draft as it changes it, or null for no change. */
interface Tool {
  hint: string;
  /** The part that the keys for radii and angle change. */
  ellipsePart: string;
  shape(draft: Draft): any; // of the part that it edits
  withShape(draft: Draft, shape: any): Draft | null;
  handles(draft: Draft, zoom: number): Handle[];
  click(draft: Draft, point: Point, zoom: number): Draft | null;
  /** Take hold of what is under the pointer, and return what dragging it does. */
  grab(draft: Draft, from: Point, zoom: number): ((by: Point) => Draft | null) | null;
  nudge(draft: Draft, by: Point): Draft | null;
  remove(draft: Draft): Draft | null;
  clear(draft: Draft): Draft | null;
  choosePoint?(draft: Draft, step: number): void;
  /** Say what is missing from a half-made gesture, or return "". */
  unfinished?(): string;
  snapsToContour?: boolean;
  pans?: boolean;
}

/** What a command comes to. Keys wait for one that is a promise, and false says that it did not get what it was for. */
type Outcome = boolean | void | Promise<boolean | void>;

interface Command {
  name: string;
  keys: string[]; // The first is shown. "Shift+" counts for letters and named keys, "Ctrl+" for Cmd too.
  run(repeat: boolean): unknown; // an `Outcome`, where it matters
  text?: string; // on the button, where the name is too long
  nameNow?(): string; // for a command whose name depends on the frame
  repeats?: boolean; // while the key is held
  release?(): void; // for a command that lasts while it is held
  isOn?(): boolean;
  primary?: boolean;
  movesOn?: boolean; // so a double click, or a key that was typed ahead, may do it to a frame that nobody has seen
}
