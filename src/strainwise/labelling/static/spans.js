// Labels and proposals over the plot and on the overview, and what the mouse does to them.

import { byId, element } from "../../viewer/static/common.js";
import { CLICK_PIXELS, follow, timeAt } from "../../viewer/static/controls.js";
import { view } from "../../viewer/static/view.js";
import { colour, isSaved, laneNames, page, same, spans } from "./model.js";

const [MARKS_HEIGHT, ROW_HEIGHT] = [18, 19]; // As in label.css.
const PALE = { labelled: "#B7E4C7", proposal: "#9AA4AF", dismissed: "#D8DEE4" };
const FEW = 12; // So few names may be wider than their spans.
let dragged = null; // A span as it will be if the mouse lets go now, with the span that it `replaces`.

export function showSpans() {
  const [start, end] = view.span;
  const lanes = laneNames();
  const width = byId("surface").clientWidth;
  const scale = width / (end - start);
  view.headroom = MARKS_HEIGHT + ROW_HEIGHT * Math.max(lanes.length, 1);
  const shown = spans().filter((span) => span.end > start && span.start < end && !same(span, dragged?.replaces));
  if (dragged) shown.push(dragged);
  else if (page.selected?.kind === "draft") shown.push(page.selected);
  const roomy = shown.length <= FEW;
  const pen = Object.assign(byId("slivers"), { width, height: view.headroom }).getContext("2d");
  const boxes = [];
  for (const span of shown) {
    const left = Math.max((span.start - start) * scale, -10);
    const wide = Math.min((span.end - start) * scale, width + 10) - left;
    const selected = span === dragged || same(span, page.selected);
    // The selection stands in the lane that it is about to get.
    const row = Math.max(lanes.indexOf(selected && !isSaved(span) ? page.lane : span.lane), 0);
    const top = span.kind === "labelled" ? 0 : MARKS_HEIGHT + ROW_HEIGHT * row;
    if (wide < CLICK_PIXELS && !selected && !roomy) {
      // Too thin to click, and there may be thousands: a tick above the plot is enough.
      pen.fillStyle = PALE[span.kind] ?? colour(span);
      pen.fillRect(left, top, Math.max(wide, 1), 14);
      continue;
    }
    // A lower row lies on top, so that each span can be clicked by its name.
    const box = element("div", {
      span,
      className: `span ${span.kind}${selected ? " selected" : ""}`,
      style: `left: ${left}px; width: ${wide}px; top: ${top}px; z-index: ${row}; --colour: ${colour(span)}`,
    });
    const style = `padding-left: ${3 - Math.min(left, 0)}px`;
    if (wide > 14 || roomy) box.append(element("b", { style }, nameOf(span)));
    if (span.kind !== "dismissed" && (wide > 14 || selected)) box.append(handle("start"), handle("end"));
    boxes[selected ? "push" : "unshift"](box);
  }
  byId("spans").className = roomy ? "roomy" : "";
  byId("spans").replaceChildren(...boxes);
  byId("lane-names").replaceChildren(...lanes.map((name) => element("div", {}, name)));
}

function nameOf({ kind, label, lane }) {
  if (kind === "label") return lane || !laneNames().length ? label : `${label} (no lane)`;
  return { labelled: "fully labelled", dismissed: "dismissed", proposal: `${label}?` }[kind] ?? label;
}

function handle(edge) {
  const made = element("i", {});
  made.dataset.edge = edge;
  return made;
}

export function paintOverview(pen, scale, height) {
  const rows = { labelled: [0, height], label: [4, height - 8] };
  for (const span of spans()) {
    const [top, tall] = rows[span.kind] ?? [height - 9, 6];
    pen.fillStyle = PALE[span.kind] ?? colour(span);
    pen.fillRect(span.start * scale, top, Math.max((span.end - span.start) * scale, 1), tall);
  }
}

// A click selects. A drag from an edge adjusts that span, and any other draws a new one.
export function drag(down, { select, adjust }) {
  const clicked = down.target.closest(".span")?.span ?? null;
  const span = same(clicked, page.selected) ? page.selected : clicked;
  const { edge } = down.target.dataset;
  const anchor = edge ? span[edge === "start" ? "end" : "start"] : timeAt(down);
  const stretch = (event) => {
    const [start, end] = [anchor, timeAt(event)].sort((a, b) => a - b);
    dragged = edge ? { ...span, start, end, replaces: span } : { kind: "draft", label: "", lane: null, start, end };
    showSpans();
  };
  follow(down, stretch, (moved) => {
    const { replaces, ...result } = dragged ?? {};
    dragged = null;
    if (!moved || result.end <= result.start) select(span);
    else if (replaces) adjust(replaces, result);
    else select(result);
  });
}
