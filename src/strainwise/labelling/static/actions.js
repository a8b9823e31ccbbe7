// What the user can do. Each change is shown only once the server has saved it.

import { DISMISSED, LABELLED, ask, byId, overlap, page, same, spans } from "./model.js";
import { showChannels, showSidebar } from "./sidebar.js";
import { look, showSpans } from "./spans.js";

const LANES = 4;
const UNDO_STEPS = 1000;
const done = JSON.parse(sessionStorage.getItem(`undo${location.search}`) ?? "[]"); // Outlives a reload.
const row = ({ start, end, label, confidence }) => ({ start, end, label, confidence });

export function select(span) {
  page.selected = span;
  showSpans();
  showSidebar(done.length > 0);
}

export async function open(file, view) {
  byId("status").textContent = "Loading…";
  try {
    const [about, state] = [await ask("describe", { file }), await ask("state", { file })];
    Object.assign(page, { file, about, state, selected: null });
  } finally {
    byId("file").value = page.file;
    byId("status").textContent = "";
  }
  const { channels, duration } = page.about;
  page.channels = page.channels.filter((name) => channels.includes(name));
  if (!page.channels.length) page.channels = channels.slice(0, LANES);
  if (!channels.includes(page.spectrogram)) page.spectrogram = channels[0];
  showChannels();
  const [first] = page.state.proposals;
  select(null);
  if (first && !view) visit({ ...first, kind: "proposal" }, true);
  else look(...(view ?? [0, duration]));
}

// Take in what another tab or program has changed.
export async function refresh() {
  const state = await ask("state", { file: page.file });
  if (JSON.stringify(state) === JSON.stringify(page.state)) return;
  page.state = state;
  select(page.selected?.kind === "draft" ? page.selected : spans().find((span) => same(span, page.selected)) ?? null);
}

// Select a span and bring it into view, at the user's zoom if that suits it.
function visit(span, anew = false) {
  const [start, end] = page.view;
  const length = span.end - span.start;
  const suits = !anew && end - start > 1.3 * length && end - start < 60 * length;
  const half = suits ? (end - start) / 2 : Math.max(3 * length, 4);
  select(span);
  look(span.start + length / 2 - half, span.start + length / 2 + half);
}

// Proposals keep their `rank` in the queue, so "next" has a meaning after one has left it.
export function step(direction, from = page.selected) {
  const queue = spans().filter(({ kind }) => kind === "proposal");
  if (direction < 0) queue.reverse();
  const onward = (span) => direction * (from?.rank === undefined ? span.start - (from?.start ?? page.view[0]) : span.rank - from.rank) > 0;
  const next = queue.find(onward) ?? queue[0];
  if (next) return visit(next);
  if (!from && page.files[page.file + direction]) return open(page.file + direction);
  select(null);
  if (page.files[page.file + 1]) byId("when").textContent = "Press N for the next file.";
}

async function save(change) {
  const status = byId("status");
  try {
    page.state = await ask("change", change);
    Object.assign(status, { className: "", textContent: `Saved to ${page.state.table}` });
  } catch (error) {
    Object.assign(status, { className: "failed", textContent: "The last change was not saved" });
    await refresh().catch(() => {});
    showSpans();
    throw error;
  }
}

async function change(remove, add) {
  const made = { file: page.file, remove: remove.map(row), add: add.map(row) };
  await save(made);
  done.push({ ...made, selected: page.selected });
  remember();
}

const remember = () => sessionStorage.setItem(`undo${location.search}`, JSON.stringify(done.slice(-UNDO_STEPS)));
const saved = (kind, span) => spans().find((other) => other.kind === kind && overlap(other, span)) ?? null;

export async function undo() {
  if (!done.length) return;
  const { file, remove, add, selected } = done.at(-1);
  if (file !== page.file) await open(file);
  done.pop();
  remember();
  await save({ file, remove: add, add: remove });
  if (selected && selected.kind !== "labelled") visit(selected);
  else select(null);
}

export async function classify(label) {
  const span = page.selected;
  if (!span || !label || span.kind === "labelled") return;
  // A proposal gives way to the labels beside it.
  let { start, end } = span;
  for (const other of span.kind === "label" ? [] : page.state.labels.filter((other) => overlap(other, span))) {
    if (other.start <= span.start && other.end < span.end) start = other.end;
    else if (other.end >= span.end && other.start > span.start) end = other.start;
  }
  await change(span.kind === "label" ? [span] : [], [{ start, end, label }]);
  if (span.rank !== undefined) step(1, span);
  else select(saved("label", { start, end }));
}

export function accept() {
  if (page.selected?.kind !== "label") return classify(page.selected?.label);
}

export async function adjust(span, moved) {
  if (["proposal", "draft"].includes(span.kind)) return select({ ...moved, kind: "draft" });
  page.selected = span;
  await change([span], [moved]);
  select(saved(span.kind, moved));
}

export async function remove() {
  const span = page.selected;
  if (span?.kind === "proposal") {
    await change([], [{ start: span.start, end: span.end, label: DISMISSED }]);
    return step(1, span);
  }
  if (span && span.kind !== "draft") await change([span], []);
  select(null);
}

export async function mark() {
  const span = page.selected?.kind === "draft" ? page.selected : { start: page.view[0], end: page.view[1] };
  const open = page.state.proposals.filter((proposal) => overlap(proposal, span)).length;
  if (open && !confirm(`Proposals without a class in this span: ${open}. A fit will learn that they are no passages.`)) return;
  const joined = page.state.labelled.filter((other) => other.start <= span.end && span.start <= other.end);
  const start = Math.min(span.start, ...joined.map((other) => other.start));
  const end = Math.max(span.end, ...joined.map((other) => other.end));
  await change(joined, [{ start, end, label: LABELLED }]);
  select(null);
}

export async function addClass(name) {
  page.state = await ask("class", { file: page.file, name });
  select(page.selected);
}
