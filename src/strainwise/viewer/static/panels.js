// The channels and the FSST on one time axis. Plotly only draws: the surface lies on top and takes the mouse.

import { ask, byId, chip, element, latest } from "./common.js";
import { request, view } from "./view.js";

const MARGIN = { l: 64, r: 16, t: 6, b: 44 };
// From white through blue to nearly black, as the bytes of a pixel.
const INK = Uint8ClampedArray.from({ length: 1024 }, (_, i) => (
  i % 4 === 3 ? 255 : 255 - 240 * (i / 1024) ** [1.0, 1.4, 3.0][i % 4]
));
const PIXELS = new Uint32Array(INK.buffer);
// At most one pixel of the screen wide, which browsers draw several times as fast. Simplifying would cut peaks.
export const STROKE = { width: 0.99 / Math.max(devicePixelRatio, 1), simplify: false };
export const AXIS = {
  zeroline: false, gridcolor: "#EAEEF2", nticks: 5, tickfont: { size: 11 }, ticks: "outside", ticklen: 3,
};
const CAPTION_HEIGHT = 17; // A caption stands above its panel, where it hides no peak.

// What is on the screen now: the `panels` with their lines and marks, and the `counts` of screened spans.
export const drawn = { panels: [], counts: {}, onDrawn: () => {} };

// Each panel's share of the height, counted from the bottom, and the share of the FSST beneath them.
export function domains(count) {
  const fsst = view.spectrogram === null ? 0 : Math.max(0.2, 1 / (count + 1));
  const each = (1 - fsst) / count;
  const caption = Math.min(CAPTION_HEIGHT / (byId("surface").clientHeight - view.headroom), each / 2);
  const rows = Array.from({ length: count }, (_, i) => [Math.max(1 - (i + 1) * each, 0), 1 - i * each - caption]);
  return { fsst: Math.max(fsst - caption, 0.01), rows };
}

export const frame = (width, margin = {}) => ({
  width,
  height: byId("plot").clientHeight,
  margin: { ...MARGIN, t: MARGIN.t + view.headroom, ...margin },
  showlegend: false,
  font: { family: "system-ui, sans-serif", color: "#57606A" },
});

export const draw = latest(async () => {
  const { about, spectrogram, span: [start, end] } = view;
  const layout = frame(byId("plot").clientWidth);
  const pixels = Math.min(Math.max(layout.width - MARGIN.l - MARGIN.r, 10), 4000);
  const { panels, image, counts } = await ask("view", { ...request(), start, end, pixels, spectrogram });
  const { fsst, rows } = domains(panels.length);
  const title = { text: about.axis, standoff: 4, font: { size: 12 } };
  layout.xaxis = { ...AXIS, range: [start, end], nticks: 12, exponentformat: "none", title, anchor: "free" };
  layout.yaxis = { ...AXIS, domain: [0, fsst], range: image?.band, showgrid: false, visible: Boolean(image) };
  const traces = [{ x: [], y: [] }]; // Keeps the FSST's axis.
  panels.forEach((panel, i) => {
    layout[`yaxis${i + 2}`] = { ...AXIS, domain: rows[i], tickformat: ".9~g", nticks: panels.length > 4 ? 3 : 5 };
    for (const line of panel.lines) {
      const color = view.colourOf(line.file);
      Object.assign(line, { x: numbers(line.x), y: numbers(line.y) });
      const style = { line: { ...STROKE, color }, marker: { size: 4, color } };
      traces.push({ x: line.x, y: line.y, yaxis: `y${i + 2}`, mode: line.dots ? "lines+markers" : "lines", ...style });
    }
  });
  await Plotly.react("plot", traces, layout, { staticPlot: true });

  const area = byId("area");
  area.style.top = `${view.headroom}px`;
  panels.forEach((panel, i) => Object.assign(panel, {
    top: (1 - rows[i][1]) * area.clientHeight,
    bottom: (1 - rows[i][0]) * area.clientHeight,
    range: byId("plot").layout[`yaxis${i + 2}`].range,
    readout: element("output", {}),
  }));
  paintImage(image, fsst * area.clientHeight);
  paintMarks(panels, start, end);
  const caption = (top, ...children) => element("span", { style: `top: ${top - CAPTION_HEIGHT}px` }, ...children);
  const kinds = ({ marks }) => Object.keys(marks).map((kind) => chip(kind, view.folder.kinds[kind]));
  const source = image && view.files.length > 1 ? ` in ${view.folder.names[view.files[image.file]]}` : "";
  byId("captions").replaceChildren(
    ...panels.map((panel) => caption(panel.top, panel.title, ...kinds(panel), panel.readout)),
    image ? caption((1 - fsst) * area.clientHeight, `FSST of ${spectrogram}${source} [Hz]`) : "",
  );
  Object.assign(drawn, { panels, counts }).onDrawn();
});

function bytes({ bdata }) {
  const letters = atob(bdata);
  const found = new Uint8Array(letters.length);
  for (let i = 0; i < found.length; i++) found[i] = letters.charCodeAt(i);
  return found;
}

const numbers = (typed) => new Float64Array(bytes(typed).buffer);

// A canvas takes the FSST as it comes. Plotly's heatmap would encode it as a PNG on every redraw.
function paintImage(image, height) {
  const canvas = Object.assign(byId("fsst"), { hidden: !image });
  if (!image) return;
  const [rows, columns] = image.shades.shape.split(",").map(Number);
  const shades = bytes(image.shades);
  const data = new ImageData(columns, rows);
  const pixels = new Uint32Array(data.data.buffer);
  for (let i = 0; i < pixels.length; i++) pixels[i] = PIXELS[shades[i]];
  Object.assign(canvas, { width: columns, height: rows }).style.height = `${height}px`;
  canvas.getContext("2d").putImageData(data, 0, 0);
}

// A tint over each screened span, with a solid bar on top. Even one sample gets a few pixels.
function paintMarks(panels, start, end) {
  const { clientWidth: width, clientHeight: height } = byId("area");
  const pen = Object.assign(byId("marks"), { width, height }).getContext("2d");
  const scale = width / (end - start);
  for (const { marks, top, bottom } of panels) {
    for (const [kind, spans] of Object.entries(marks)) {
      pen.fillStyle = view.folder.kinds[kind];
      for (const [alpha, tall] of [[0.2, bottom - top], [1, 4]]) {
        pen.globalAlpha = alpha;
        pen.beginPath();
        for (const [from, to] of spans) pen.rect((from - start) * scale - 2, top, (to - from) * scale + 4, tall);
        pen.fill();
      }
    }
  }
}
