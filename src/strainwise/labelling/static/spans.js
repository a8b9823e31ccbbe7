// Labels and proposals over the plot, the overview beneath it, and what the mouse does to both.

import { byId, colour, element, page, same, spans, wallClock } from "./model.js";
import { draw } from "./plot.js";

const CLICK_PIXELS = 4;
const PROPOSED = "#9AA4AF";
const surface = byId("surface");
const overview = byId("overview");
let dragged = null; // A span as it will be if the mouse lets go now, with the span that it `replaces`.

export function look(start, end) {
  const { duration, rate } = page.about;
  const width = Math.min(Math.max(end - start, 20 / rate), duration);
  const first = Math.min(Math.max((start + end - width) / 2, 0), duration - width);
  page.view = [first, first + width];
  sessionStorage.setItem(`view${location.search}`, JSON.stringify([page.file, page.view])); // For a reload.
  showSpans();
  return draw();
}

export function zoom(factor, about = (page.view[0] + page.view[1]) / 2) {
  return look(...page.view.map((time) => about + (time - about) * factor));
}

export function pan(widths) {
  return look(...page.view.map((time) => time + widths * (page.view[1] - page.view[0])));
}

export function showSpans() {
  const [start, end] = page.view;
  const { clientWidth } = surface;
  const all = spans();
  const shown = all.filter((span) => span.end > start && span.start < end && !same(span, dragged?.replaces));
  if (dragged) shown.push(dragged);
  else if (page.selected?.kind === "draft") shown.push(page.selected);
  const pixels = clientWidth / (end - start);
  const roomy = shown.length <= 12; // Names may then be wider than their spans.
  const pen = Object.assign(byId("slivers"), { width: clientWidth, height: 30 }).getContext("2d");
  const boxes = [];
  for (const span of shown) {
    const left = Math.max((span.start - start) * pixels, -10);
    const width = Math.min((span.end - start) * pixels, clientWidth + 10) - left;
    const selected = span === dragged || same(span, page.selected);
    if (width < CLICK_PIXELS && !selected && !roomy) {
      // Too thin to click, and there may be thousands: a tick above the plot is enough.
      pen.fillStyle = span.kind === "proposal" ? PROPOSED : colour(span);
      pen.fillRect(left, span.kind === "labelled" ? 0 : 16, Math.max(width, 1), 14);
      continue;
    }
    const box = element("div", {
      span,
      className: `span ${span.kind}${selected ? " selected" : ""}`,
      style: `left: ${left}px; width: ${width}px; --colour: ${colour(span)}`,
    });
    const name = { labelled: "fully labelled", proposal: `${span.label}?` }[span.kind] ?? span.label;
    if (width > 14 || roomy) box.append(element("b", { style: `padding-left: ${3 - Math.min(left, 0)}px` }, name));
    if (width > 14 || selected) box.append(handle("start"), handle("end"));
    boxes.push(box);
  }
  byId("spans").className = roomy ? "roomy" : "";
  byId("spans").replaceChildren(...boxes);
  showOverview(all, clientWidth);
}

function handle(edge) {
  const made = element("i", {});
  made.dataset.edge = edge;
  return made;
}

function showOverview(all, width) {
  const height = 26;
  const pen = Object.assign(overview, { width, height }).getContext("2d");
  const pixels = width / page.about.duration;
  const rows = { labelled: [0, height], proposal: [height - 9, 6], label: [4, height - 8] };
  for (const span of all) {
    pen.fillStyle = { labelled: "#B7E4C7", proposal: PROPOSED }[span.kind] ?? colour(span);
    pen.fillRect(span.start * pixels, rows[span.kind][0], Math.max((span.end - span.start) * pixels, 1), rows[span.kind][1]);
  }
  pen.lineWidth = 2;
  pen.strokeRect(page.view[0] * pixels, 1, Math.max((page.view[1] - page.view[0]) * pixels, 2), height - 2);
}

function timeAt(event) {
  const { left, width } = surface.getBoundingClientRect();
  const time = page.view[0] + ((event.clientX - left) / width) * (page.view[1] - page.view[0]);
  return Math.min(Math.max(time, 0), page.about.duration);
}

// Follow the mouse until it lets go. `finish` learns whether it moved.
function follow(target, down, move, finish = () => {}) {
  let moved = false;
  target.setPointerCapture(down.pointerId);
  target.onpointermove = (event) => {
    moved ||= Math.abs(event.clientX - down.clientX) > CLICK_PIXELS;
    if (moved) move(event);
  };
  target.onlostpointercapture = () => {
    target.onpointermove = null;
    finish(moved);
  };
}

export function listen({ select, adjust }) {
  surface.onpointerdown = (down) => {
    document.activeElement.blur();
    if (down.shiftKey || down.button !== 0) {
      const [start, end] = page.view;
      const shift = (event) => ((down.clientX - event.clientX) / surface.clientWidth) * (end - start);
      return follow(surface, down, (event) => look(start + shift(event), end + shift(event)));
    }
    const span = down.target.closest(".span")?.span ?? null;
    const edge = down.target.dataset.edge;
    const anchor = edge ? span[edge === "start" ? "end" : "start"] : timeAt(down);
    const stretch = (event) => {
      const [start, end] = [anchor, timeAt(event)].sort((a, b) => a - b);
      dragged = edge ? { ...span, start, end, replaces: span } : { kind: "draft", label: "", start, end };
      showSpans();
    };
    follow(surface, down, stretch, (moved) => {
      const { replaces, ...result } = dragged ?? {};
      dragged = null;
      if (!moved || result.end <= result.start) select(span);
      else if (replaces) adjust(replaces, result);
      else select(result);
    });
  };
  surface.oncontextmenu = (event) => event.preventDefault();
  surface.addEventListener("pointermove", (event) => {
    byId("clock").textContent = `${timeAt(event).toFixed(2)} s   ${wallClock(timeAt(event))}`;
  });
  surface.addEventListener("wheel", (event) => {
    event.preventDefault();
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan((event.deltaX || event.deltaY) / 800);
    else zoom(Math.exp(event.deltaY / 300), timeAt(event));
  }, { passive: false });
  overview.onpointerdown = (down) => {
    const go = (event) => {
      const middle = (event.offsetX / overview.clientWidth) * page.about.duration;
      const half = (page.view[1] - page.view[0]) / 2;
      look(middle - half, middle + half);
    };
    go(down);
    follow(overview, down, go);
  };
  window.onresize = () => look(...page.view);
}
