/** What the page's address asks for: a review, or labelling in some order. */
const { review, order } = Object.fromEntries(new URLSearchParams(location.search));

export const REVIEW_FILTER = review;
export const IS_REVIEW = review !== undefined;
export const ORDER = !IS_REVIEW && ["imported", "shuffled"].includes(order) ? order : "teaching";
