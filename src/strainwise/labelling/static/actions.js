// What the user can change. Each change is shown only once the server has saved it.

import { ask, byId, element, tell } from "../../viewer/static/common.js";
import { view } from "../../viewer/static/view.js";
import { DISMISSED, LABELLED, collide, file, isSaved, overlap, page, present, push, same, spans } from "./model.js";
import { moveOn, open, select, visit } from "./steps.js";

const row = ({ start, end, label, lane }) => ({ start, end, label, lane });

// Take in what another tab or program has changed.
export async function refresh() {
  const state = await ask("state", { file: file() });
  if (JSON.stringify(state) === JSON.stringify(page.state)) return;
  page.state = state;
  reselect();
}

// If the selection has gone, nothing takes its place: the next key was not meant for another span.
export function reselect(span = page.selected) {
  const now = span?.kind === "draft" ? span : spans().find((other) => same(other, span));
  select(now ? { rank: span.rank, ...now } : null, now?.kind === "label" ? now.lane : page.lane);
}

// Returns the number of the step.
async function save(what, fields) {
  const status = byId("status");
  try {
    const { state, step, notices } = await ask(what, { file: file(), ...fields });
    page.state = state;
    Object.assign(status, { className: "", textContent: `Saved to ${state.table}` });
    if (notices.length) tell("notice", notices.join("\n"));
    return step;
  } catch (error) {
    Object.assign(status, { className: "failed", textContent: "The last change was not saved" });
    await refresh().catch(() => {});
    reselect();
    throw error;
  }
}

async function edit(what, fields) {
  const { selected } = page;
  push(page.done, { step: await save(what, fields), file: file(), selected });
  page.undone = [];
}

const change = (going, coming) => edit("change", { remove: going.map(row), add: coming.map(row) });

// A step leaves its list only when it has been taken back, so that another try meets the same one.
async function revert(from, to) {
  const entry = from.at(-1);
  if (!entry) return;
  try {
    if (entry.file !== file()) await open(entry.file);
    push(to, { ...entry, step: await save("revert", { step: entry.step }) });
  } catch (error) {
    const skip = () => from.at(-1) === entry && from.pop() && reselect();
    throw Object.assign(error, { remedy: element("button", { onclick: skip }, "Skip this step") });
  }
  from.pop();
  const { selected } = entry;
  const span = present(selected?.kind === "draft" && to === page.done ? { ...selected, kind: "label" } : selected);
  if (span && span.kind !== "labelled") visit({ rank: selected.rank, ...span });
  else select(null);
}

export const undo = () => revert(page.done, page.undone);
export const redo = () => revert(page.undone, page.done);

// A key changes only what the user can see. If the selection is out of view, the first key brings it back.
function seen() {
  const span = page.selected;
  if (!span || overlap(span, { start: view.span[0], end: view.span[1] })) return span;
  visit(span);
  tell("notice", "The selection was out of view, so nothing has changed. Press the key again.");
  return null;
}

export async function classify(label) {
  const span = seen();
  if (!span || !label || span.kind === "labelled") return;
  const made = { ...span, kind: "label", label, lane: span.kind === "label" ? span.lane : page.lane };
  // A new label gives way to those beside it.
  const beside = span.kind === "label" ? [] : spans("label").filter((other) => collide(other, made));
  for (const other of beside) {
    if (other.start <= span.start && other.end < span.end) made.start = other.end;
    else if (other.end >= span.end && other.start > span.start) made.end = other.start;
  }
  const wrongLane = !isSaved(span) && span.lane && span.lane !== made.lane;
  await change(isSaved(span) ? [span] : [], wrongLane ? [made, { ...span, label: DISMISSED }] : [made]);
  if (span.rank !== undefined || span.kind === page.through.kind) moveOn(made);
  else select(present(made));
}

export function accept() {
  if (page.selected && !isSaved(page.selected)) return classify(page.selected.label);
}

export async function chooseLane(lane) {
  const span = page.selected;
  if (span?.kind === "label" && span.lane !== lane) return seen() && adjust(span, { ...span, lane });
  select(span, lane);
}

export async function adjust(span, moved) {
  if (!isSaved(span)) return select({ ...moved, kind: "draft" }, page.lane);
  if (span.kind === "labelled" && !confirmEmpty(moved)) return reselect();
  page.selected = span;
  await change([span], [moved]);
  select({ rank: span.rank, ...present(moved) });
}

// A proposal is dismissed, a dismissed one is restored, and anything else is deleted.
export async function remove() {
  const span = seen();
  if (!span) return;
  if (span.kind === "proposal") {
    await change([], [{ ...span, label: DISMISSED }]);
    return moveOn(span);
  }
  if (isSaved(span)) await change([span], []);
  if (span.kind === page.through.kind) moveOn(span);
  else select(span.kind === "dismissed" ? present(span) : null);
}

function confirmEmpty(span) {
  const count = page.state.proposals.filter((proposal) => overlap(proposal, span)).length;
  return !count || confirm(`Open proposals in this span: ${count}. A fit will learn that they are no passages.`);
}

export async function mark() {
  const { start, end } = page.selected?.kind === "draft" ? page.selected : { start: view.span[0], end: view.span[1] };
  if (!confirmEmpty({ start, end })) return;
  await change([], [{ start, end, label: LABELLED }]);
  select(null);
}

export async function addName(column, name) {
  await save("add_name", { column, name });
  reselect();
}

// With `to` null, the class or lane is removed.
export async function rename(column, name, to) {
  await edit("rename", { column, name, to });
  if (column === "label" && page.through.label === name) page.through = { kind: "proposal" };
  reselect();
}
