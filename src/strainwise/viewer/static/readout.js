// The header's clock, and every line's sample under the mouse.

import { ask, byId, element, latest } from "./common.js";
import { drawn } from "./panels.js";
import { middle, request, seconds, view, wallClock } from "./view.js";

const SNAP_PIXELS = 3;
let pointed = null; // The time under the mouse.

// Without a mouse on the plot, the clock has the middle of the view.
export function showClock(time = middle()) {
  byId("clock").textContent = `${seconds(time)} s   ${wallClock(time)}`;
}

// With no event, the mouse has left.
export function point(event) {
  const { left, top, width } = byId("area").getBoundingClientRect();
  const scale = width / (view.span[1] - view.span[0]);
  pointed = event ? nearestSample(view.span[0] + (event.clientX - left) / scale, event.clientY - top, scale) : null;
  Object.assign(byId("cursor"), { hidden: !event }).style.left = `${(pointed - view.span[0]) * scale}px`;
  showClock(pointed ?? undefined);
  showValues();
}

// Many samples lie under one pixel, so the mouse's height chooses between them. That lets it find a peak.
function nearestSample(time, height, scale) {
  const panel = drawn.panels.find(({ top, bottom }) => top <= height && height <= bottom);
  const reach = Math.max(SNAP_PIXELS / scale, 0.5 / view.about.rate);
  let best = { time, distance: Infinity };
  for (const { x, y } of panel?.lines ?? []) {
    const { top, bottom, range: [low, high] } = panel;
    x.forEach((own, i) => {
      if (Math.abs(own - time) > reach) return;
      const place = bottom - ((y[i] - low) / (high - low)) * (bottom - top);
      const distance = Math.hypot((own - time) * scale, place - height);
      if (distance < best.distance) best = { time: own, distance };
    });
  }
  return best.time;
}

// The server has the samples that thinning has left out of the other panels.
const showValues = latest(async () => {
  const values = pointed === null ? [] : await ask("values", { ...request(), time: pointed });
  drawn.panels.forEach(({ readout, lines }, i) => {
    readout.replaceChildren(...(values[i] ?? []).map((value, k) => element(
      "b",
      { style: `color: ${view.colourOf(lines[k]?.file)}` },
      `   ${value === null ? "–" : Number(value.toPrecision(7))}`,
    )));
  });
});
