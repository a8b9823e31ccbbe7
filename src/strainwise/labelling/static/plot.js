// The channels and the FSST on one time axis. Plotly only draws: spans.js lies on top and takes the mouse.

import { ask, byId, complain, element, page } from "./model.js";

const MARGIN = { l: 64, r: 16, t: 42, b: 40 };
// From white through blue to nearly black, as the bytes of a pixel.
const INK = Uint8ClampedArray.from({ length: 1024 }, (_, i) => (
  i % 4 === 3 ? 255 : 255 - 240 * (i / 1024) ** [1.0, 1.4, 3.0][i % 4]
));
const PIXELS = new Uint32Array(INK.buffer);
// At most one pixel of the screen wide, which browsers draw several times as fast. Simplifying would cut peaks.
const STROKE = { width: 0.99 / Math.max(devicePixelRatio, 1), color: "#101418", simplify: false };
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
  const axis = { zeroline: false, gridcolor: "#EAEEF2", nticks: 5, tickfont: { size: 11 }, ticks: "outside", ticklen: 3 };
  const traces = [{ x: [], y: [] }]; // Keeps the FSST's axis.
  const layout = {
    width, height, margin: MARGIN, showlegend: false, font: { family: "system-ui, sans-serif", color: "#57606A" },
    xaxis: { ...axis, range: [start, end], nticks: 12, ticksuffix: " s", exponentformat: "none" },
    yaxis: { ...axis, domain: [0, share - 0.01], range: picture.band, showgrid: false },
  };
  lines.forEach((line, i) => {
    traces.push({ ...line, mode: "lines", yaxis: `y${i + 2}`, line: STROKE });
    layout[`yaxis${i + 2}`] = { ...axis, domain: [1 - (i + 0.94) * lane, 1 - i * lane] };
  });
  await Plotly.react("plot", traces, layout, { staticPlot: true });
  paint(picture.shades, (share - 0.01) * (height - MARGIN.t - MARGIN.b));

  const caption = (text, top) => element("span", { style: `top: ${100 * top}%` }, text);
  const named = (name) => (about.units[name] ? `${name} [${about.units[name]}]` : name);
  byId("lanes").replaceChildren(
    ...channels.map((name, i) => caption(named(name), i * lane)),
    caption(`FSST of ${spectrogram} [Hz]`, 1.01 - share),
  );
}

// A canvas takes the FSST as it comes. Plotly's heatmap would encode it as a PNG on every redraw.
function paint({ bdata, shape }, height) {
  const [rows, columns] = shape.split(",").map(Number);
  const shades = atob(bdata);
  const image = new ImageData(columns, rows);
  const pixels = new Uint32Array(image.data.buffer);
  for (let i = 0; i < pixels.length; i++) pixels[i] = PIXELS[shades.charCodeAt(i)];
  const canvas = Object.assign(byId("fsst"), { width: columns, height: rows });
  canvas.style.height = `${height}px`;
  canvas.getContext("2d").putImageData(image, 0, 0);
}
