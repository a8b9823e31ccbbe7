// The channels and the FSST on one time axis. Plotly only draws: spans.js lies on top and takes the mouse.

import { ask, byId, complain, element, page } from "./model.js";

const MARGIN = { l: 64, r: 16, t: 42, b: 40 };
const SHADES = [[0, "#FFFFFF"], [0.15, "#EEF3F8"], [0.4, "#8FB8DE"], [0.7, "#2B5C9E"], [1, "#140B34"]];
let running = null;
let stale = false;

// Resolves when the present view is on the screen. Views that were passed on the way are skipped.
export function draw() {
  stale = true;
  running ??= (async () => {
    while (stale) {
      stale = false;
      await drawOnce().catch(complain);
    }
    running = null;
  })();
  return running;
}

async function drawOnce() {
  const { file, about, channels, spectrogram, view: [start, end] } = page;
  const { clientWidth: width, clientHeight: height } = byId("plot");
  const pixels = Math.min(Math.max(width - MARGIN.l - MARGIN.r, 10), 4000);
  const { lines, picture } = await ask("view", { file, start, end, pixels, channels, spectrogram });
  const share = Math.max(0.28, 1 / (lines.length + 1));
  const lane = (1 - share) / lines.length;
  const axis = { zeroline: false, gridcolor: "#EAEEF2", nticks: 5, tickfont: { size: 11 } };
  const step = (end - start) / picture.columns;
  const traces = [{
    type: "heatmap", z: picture.shades, x0: start + step / 2, dx: step, y0: picture.lowest, dy: picture.step,
    zmin: 0, zmax: 255, zsmooth: "fast", colorscale: SHADES, showscale: false,
  }];
  const layout = {
    width, height, margin: MARGIN, showlegend: false, font: { family: "system-ui, sans-serif", color: "#57606A" },
    xaxis: { ...axis, range: [start, end], nticks: 12, ticksuffix: " s", exponentformat: "none", ticks: "outside" },
    yaxis: { ...axis, domain: [0, share - 0.01] },
  };
  lines.forEach((line, i) => {
    traces.push({ ...line, mode: "lines", yaxis: `y${i + 2}`, line: { width: 1, color: "#24292F", simplify: false } });
    layout[`yaxis${i + 2}`] = { ...axis, domain: [1 - (i + 0.94) * lane, 1 - i * lane] };
  });
  await Plotly.react("plot", traces, layout, { staticPlot: true });

  const caption = (text, top) => element("span", { style: `top: ${100 * top}%` }, text);
  const named = (name) => (about.units[name] ? `${name} [${about.units[name]}]` : name);
  byId("lanes").replaceChildren(
    ...channels.map((name, i) => caption(named(name), i * lane)),
    caption(`FSST of ${spectrogram} [Hz]`, 1.01 - share),
  );
}
