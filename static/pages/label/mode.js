/** What the page is for: faces or close-ups and, by its address, a review or labelling in some order. */
import { byId } from "../../lib/dom.js";

const { review, order } = Object.fromEntries(new URLSearchParams(location.search));
const { kind, closeUps } = byId("stage").dataset;

/** Close-ups have two eyes where the dataset has two regions. @type {Eye[]} */
export const EYES = kind === "face" ? ["right", "left"] : ["only"];
export const IS_FACE = closeUps === undefined;
/** Tell whether an owner has changed the number of eyes since the page was loaded. @param {FrameDetail} detail */
export const hasOtherEyes = ({ regions }) => !IS_FACE && ("left" in regions) !== EYES.includes("left");
export const REVIEW_FILTER = review;
export const IS_REVIEW = review !== undefined;
export const ORDER = !IS_REVIEW && ["imported", "shuffled"].includes(order) ? order : "teaching";
