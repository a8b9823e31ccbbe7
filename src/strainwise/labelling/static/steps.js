// Moving about: from file to file, and from one proposal or label to the next.

import { ask, busy, byId, tell } from "../../viewer/static/common.js";
import { showChannels } from "../../viewer/static/controls.js";
import { centre, changed, look, show, view } from "../../viewer/static/view.js";
import { file, laneNames, page, present, push, same, spans } from "./model.js";

// The lane is the span's own, or else stays as it was.
export function select(span, lane = span?.lane) {
  page.selected = span;
  page.lane = [lane, page.lane, ...laneNames()].find((name) => laneNames().includes(name)) ?? null;
  changed();
}

// Select a span and bring it into view, at the user's zoom if that suits it.
export function visit(span) {
  const [length, width] = [span.end - span.start, view.span[1] - view.span[0]];
  const suits = width > 1.3 * length && width < Math.max(60 * length, 8) && width < view.about.duration;
  select(span);
  centre(span.start + length / 2, suits ? width : Math.max(6 * length, 8));
}

// Read a file. Nothing of it is drawn until the caller has chosen where to look.
export async function load(number) {
  try {
    const state = await busy("Loading…", () => ask("state", { file: number }));
    show([number], await ask("describe", { files: [number] }), state.inputs);
    Object.assign(page, { state, selected: null });
    view.span ??= [0, view.about.duration];
    delete page.faults[number];
  } catch (error) {
    page.faults[number] = error.message;
    byId("file").value = file();
    throw error;
  }
  showChannels();
}

// What N and B step through in this file, in that order.
function queue() {
  const { kind, label } = page.through;
  return spans(kind).filter((span) => label === undefined || span.label === label);
}

function showEnd(direction = 1) {
  const span = queue().at(direction > 0 ? 0 : -1);
  if (span) return visit(span);
  select(null);
  look();
}

export async function open(number) {
  await load(number);
  showEnd();
}

// Open the first of some files that can be read.
export async function openFirst(numbers, direction = 1) {
  const faults = [];
  let opened = false;
  for (const number of numbers) {
    opened = await load(number).then(() => true, ({ message }) => void faults.push(`Passed over: ${message}`));
    if (opened) break;
  }
  if (opened) showEnd(direction);
  if (faults.length) tell("error", faults.join("\n"));
}

// The files before or after this one that may hold what N and B step through.
function otherFiles(direction) {
  const { kind, label } = page.through;
  const holds = ({ labels, dismissed, left }) => ({
    proposal: left !== 0,
    dismissed: dismissed > 0,
    label: label === undefined ? Object.keys(labels).length > 0 : Object.hasOwn(labels, label),
  })[kind];
  const { files } = page.state;
  const numbers = [...files.keys()].filter((number) => direction * (number - file()) > 0 && holds(files[number]));
  return direction > 0 ? numbers : numbers.reverse();
}

// Proposals keep their `rank` in the queue, so "next" has a meaning after one has left it.
function neighbour(direction, from) {
  const byRank = from?.rank !== undefined && page.through.kind === "proposal";
  const start = from?.start ?? view.span[direction > 0 ? 0 : 1] - direction * 1e-9;
  const onward = (span) => direction * ((byRank && span.rank - from.rank) || span.start - start) > 0;
  const all = direction > 0 ? queue() : queue().reverse();
  const place = all.findIndex((span) => same(span, from)); // Two labels may start together, in two lanes.
  return place < 0 ? all.find(onward) : all[place + 1];
}

function leave(span) {
  if (span?.rank !== undefined) push(page.trail, { file: file(), span });
}

// After an answer. No other file opens, since a key that is already on its way would label what nobody has seen.
export function moveOn(answered) {
  leave(answered);
  const from = answered.rank === undefined ? answered : { ...answered, start: -Infinity }; // Its rests come next.
  const span = neighbour(1, from);
  if (span) visit(span);
  else select(null);
}

export async function next() {
  const from = page.selected;
  // Proposals that were skipped come round again, unless the user is skipping on to another file.
  const again = page.through.kind === "proposal" && (!from || !otherFiles(1).length);
  const span = neighbour(1, from) ?? (again ? queue().find((other) => !same(other, from)) : undefined);
  if (!span && !otherFiles(1).length) return tell("notice", "That was the last, here and in all later files.");
  leave(from);
  return span ? visit(span) : openFirst(otherFiles(1));
}

// Among proposals, B goes back the way that the user came, to what has become of each.
export async function back() {
  while (page.through.kind === "proposal" && page.trail.length) {
    const { file: number, span } = page.trail.at(-1);
    if (number !== file()) await open(number);
    page.trail.pop();
    const now = present({ ...span, kind: "label" });
    if (now) return visit({ ...now, rank: span.rank });
  }
  const span = neighbour(-1, page.selected);
  if (!span && !otherFiles(-1).length) return tell("notice", "That was the first, here and in all earlier files.");
  return span ? visit(span) : openFirst(otherFiles(-1), -1);
}

export async function stepThrough(through) {
  page.through = through;
  const others = [...otherFiles(1), ...otherFiles(-1)];
  return queue().length || !others.length ? showEnd() : openFirst(others);
}
