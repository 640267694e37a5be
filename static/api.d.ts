/** What the server sends and takes. */
type Point = [number, number];
type Eye = "only" | "left" | "right";
type State = "open" | "closed" | "hidden";

interface Ellipse { cx: number; cy: number; rx: number; ry: number; angle: number }
interface Pupil { state: State | null; centre: Point | null; ellipse: Ellipse | null; contour: Point[] | null }
interface Proposal { model: number | null; eyes: Partial<Record<Eye, { pupil: Pupil; confidence: number | null }>> }

interface FrameDetail {
  id: number;
  path: string;
  index: number;
  time: number | null;
  subject: string | null;
  width: number;
  height: number;
  version: number;
  labels: Partial<Record<Eye, { pupil: Pupil; source: string; labeller: string | null; reviewed: boolean }>>;
  proposal: Proposal;
  errand: "again" | "second" | "disputed" | null;
  /** It has no place in the queue's order. */
  aside: boolean;
  blind: boolean;
  second?: boolean;
  doubt: string | null;
  other: { by: string | null; eyes: Partial<Record<Eye, Pupil>> } | null;
  flags: { by: string; comment: string }[];
}

interface Save {
  id: string;
  frame: number;
  base: number;
  follows?: string;
  eyes?: Partial<Record<Eye, Pupil>>;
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

interface SaveResult { status: "saved" | "conflict" | "refused"; message: string; version: number }
interface Overlay { is_second: boolean; outlines: string[]; centre: Point | null }

interface FrameSummary {
  id: number; path: string; index: number; time: number | null; subject: string | null;
  errand: "again" | "second" | "disputed" | null;
  state: State | null; source: string | null; labeller: string | null; reviewed: boolean;
  confidence: number | null; twin: number | null; reason: string | null;
  view: [number, number, number]; shapes: Overlay[];
}

interface DatasetStatus {
  frames: number; labelled: number; model: { id: number; title: string }; training: boolean;
  pace: { seconds: number | null; accepted: number } | null;
}

interface Trace {
  id: number[]; index: number[]; time: number[]; state: (State | null)[]; labelled: boolean[]; blink: boolean[];
  x: (number | null)[]; y: (number | null)[]; size: (number | null)[];
}

interface JobProgress { status: "queued" | "running" | "done" | "failed" | "cancelled"; progress: number; message: string }
