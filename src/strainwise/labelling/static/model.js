// What the page knows of the labels.

import { keep } from "../../viewer/static/common.js";
import { view } from "../../viewer/static/view.js";

export const LABELLED = "(labelled)";
export const DISMISSED = "(dismissed)";
export const CLASS_KEYS = "1234567890qwertyuiop";
export const LANE_KEYS = "asdf";
const COLOURS = [
  "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#B8860B", "#3A9AD9", "#6A3D9A", "#8C6D31", "#C2185B", "#4D7C0F",
  "#00838F", "#A31515", "#283593", "#E0701A", "#7B6D8D",
];

export const page = {
  state: null, // The file's rows and open proposals, the classes and lanes, and the progress in each file.
  selected: null, // {kind, start, end, label, lane}, of kind "label", "labelled", "dismissed", "proposal" or "draft".
  lane: null, // The lane that the next label gets.
  through: { kind: "proposal" }, // What N and B step through. With the kind "label" it may name a class.
  trail: [], // The proposals that the user has moved on from, each with its file.
  done: [], // The steps that can be undone, and those that can be redone.
  undone: [],
  faults: {}, // By file, why it cannot be read.
};
keep(page, "labelling", "selected", "lane", "through", "trail", "done", "undone", "faults");

const MOST_KEPT = 1000;
export const file = () => view.files[0];
export const laneNames = () => page.state.lanes.map(({ name }) => name).filter(Boolean);

export function push(list, entry) {
  if (list.push(entry) > MOST_KEPT) list.shift();
}

export function spans(kind) {
  const { labelled, dismissed, proposals, labels } = page.state;
  const all = { labelled, dismissed, proposal: proposals, label: labels };
  return (kind ? [kind] : Object.keys(all)).flatMap((own) => all[own].map((row) => ({ ...row, kind: own })));
}

export const same = (a, b) => Boolean(a && b) && ["kind", "start", "end", "lane"].every((key) => a[key] === b[key]);
export const overlap = (a, b) => a.start < b.end && b.start < a.end;
export const collide = (a, b) => overlap(a, b) && (!a.lane || !b.lane || a.lane === b.lane);
export const isSaved = (span) => !["proposal", "draft"].includes(span.kind);

// The span that now stands where one stood: a proposal may have become a label, or the other way round.
export function present(span) {
  if (!span || span.kind === "draft") return span;
  const isMark = ({ kind }) => kind === "labelled";
  const rivals = spans().filter((other) => collide(other, span) && isMark(other) === isMark(span));
  const misfit = (other) => Math.abs(other.start - span.start) + Math.abs(other.end - span.end);
  return rivals.sort((a, b) => misfit(a) - misfit(b) || (b.kind === span.kind) - (a.kind === span.kind))[0] ?? null;
}

export function colour({ kind, label }) {
  if (kind === "labelled") return "#1A7F37";
  const place = page.state.classes.findIndex(({ name }) => name === label);
  return place < 0 ? "#57606A" : COLOURS[place % COLOURS.length];
}
