type Point = [number, number];
type Eye = "only" | "left" | "right";
type State = "open" | "closed" | "hidden";
type ByEye<T> = Partial<Record<Eye, T>>;

interface Ellipse { cx: number; cy: number; rx: number; ry: number; angle: number }
interface Pupil { state: State | null; centre: Point | null; ellipse: Ellipse | null; contour: Point[] | null }
interface Proposal { model: number | null; eyes: ByEye<{ pupil: Pupil; confidence: number | null }> }

/** A frame as the server describes it. */
interface Card {
  id: number;
  path: string;
  index: number;
  time: number | null;
  subject: string | null;
  width: number;
  height: number;
  version: number;
  labels: ByEye<{ pupil: Pupil; source: string; labeller: string | null; reviewed: boolean }>;
  proposal: Proposal;
  errand: "again" | "second" | "disputed" | null;
  /** It has no place in the queue's order. */
  aside: boolean;
  blind: boolean;
  second?: boolean;
  doubt: string | null;
  other: { by: string | null; eyes: ByEye<Pupil> } | null;
  flags: { by: string; comment: string }[];
}

interface Save {
  id: string;
  frame: number;
  base: number;
  follows?: string;
  eyes?: ByEye<Pupil>;
  proposal?: Proposal;
  seconds?: number;
  bulk?: boolean;
  undoes?: string;
  flag?: string;
  doubted?: boolean;
  send_back?: boolean;
  approve?: boolean;
  checked?: boolean;
  second?: boolean;
}

interface Outcome { status: "saved" | "conflict" | "refused"; message: string; version: number }

/** A pupil being edited, and which of its parts a person placed rather than the model. */
interface Draft { pupil: Pupil; ownCentre: boolean; ownContour: boolean }
