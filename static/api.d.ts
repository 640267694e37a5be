/** What the server sends and takes. `make lint` generates these types from its OpenAPI document. */
type Schemas = import("../.types/openapi.js").components["schemas"];
type RequireOnly<T, Field extends keyof T> = Pick<T, Field> & Partial<T>;

type CheckStatus = Schemas["CheckStatus"];
type Point = [number, number];
type Region = [number, number, number, number];
type Eye = Schemas["Eye"];
type State = Schemas["State"];
type Ellipse = Schemas["Ellipse"];
type Pupil = Schemas["Pupil"];
type Proposal = Schemas["ShownProposal"];
type FrameDetail = Schemas["FrameDetail"];
type FrameSummary = Schemas["FrameSummary"];
type Overlay = Schemas["Overlay"];
type Save = RequireOnly<Schemas["Save"], "id" | "frame" | "base">;
type SaveContent = Partial<Save>; // what a save says, its id and its frame apart
type SaveResult = Schemas["SaveResult"];
type DatasetStatus = Schemas["DatasetStatus"];
type QueueChanges = Schemas["QueueChanges"];
type VideoSummary = Schemas["VideoSummary"];
type Curve = Schemas["Curve"];
type Stretch = Schemas["Stretch"];
type SentPicture = Schemas["Picture"];
type JobProgress = Schemas["JobProgress"];
