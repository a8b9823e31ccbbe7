// Figures of dsp/charts.py that have the same span zoom together.
function followZoom(plots) {
  for (const plot of plots) {
    thinOnZoom(plot);
    plot.on("plotly_relayout", () => {
      const { meta, xaxis } = plot.layout;
      for (const other of plots.filter(({ layout }) => String(layout.meta.signals.span) === String(meta.signals.span))) {
        if (String(other.layout.xaxis.range) !== String(xaxis.range)) Plotly.relayout(other, { "xaxis.range": [...xaxis.range] });
      }
    });
  }
}

// Thins a figure's samples again on each zoom, as dsp/traces.py does in Python.
async function thinOnZoom(plot) {
  const { span, clocks } = plot.layout.meta.signals;

  async function inflated(text) {
    const letters = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
    const bytes = new Uint8Array(letters.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  }

  async function timesOf(clock) {
    const times = new Float64Array(await inflated(clock));
    for (let i = 0, sum = 0; i < times.length; i++) times[i] = (sum += times[i]) / 1e9;
    return times;
  }

  // The first sample at or after a time.
  function from(times, time) {
    let [low, high] = [0, times.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (times[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  // A NaN stands for a gap, which shows if it is wider than a step.
  const isGap = ({ times, values }, i, step) => Number.isNaN(values[i]) && times[i + 1] - times[i - 1] > step;

  // The times of the lowest and the highest sample in each step, and those at which the line stops.
  function landmarks(line, start, step, steps) {
    const { times, values } = line;
    const found = [times[0], times.at(-1)].filter((time) => start < time && time < start + step * steps);
    for (let k = 1, i = from(times, start); k <= steps; k++) {
      let [low, high] = [-1, -1];
      const [first, end] = [i, from(times, start + k * step)];
      for (; i < end; i++) {
        if (Number.isNaN(values[i])) {
          if (isGap(line, i, step)) found.push(times[i - 1], times[i + 1]);
          continue;
        }
        if (low < 0 || values[i] < values[low]) low = i;
        if (high < 0 || values[i] > values[high]) high = i;
      }
      if (low >= 0) found.push(...(end - first > 2 ? [times[low], times[high]] : times.subarray(first, end)));
    }
    return found;
  }

  // The sample at each of the moments, or else the two on either side of it.
  function points(line, moments, step) {
    const { times, values, level, rate } = line;
    const [x, y] = [[], []];
    let last = -1;
    const take = (i) => {
      if (i <= last || i >= times.length || (Number.isNaN(values[i]) && !isGap(line, i, step))) return;
      x.push(times[i]);
      y.push(level + values[i]);
      last = i;
    };
    for (const moment of moments) {
      let after = from(times, moment);
      let before = times[after] === moment ? after : after - 1;
      if (Number.isNaN(values[before])) before--;
      if (Number.isNaN(values[after])) after++;
      if (before === last + 2 && Number.isNaN(values[last + 1])) before--;
      for (let i = before; i <= after; i++) take(i);
    }
    const alone = y.some((value, i) => Number.isFinite(value) && ![y[i - 1], y[i + 1]].some(Number.isFinite));
    return { x, y, mode: alone || step * rate < 1 / 6 ? "lines+markers" : "lines" };
  }

  const times = await Promise.all(clocks.map(timesOf));
  const panels = new Map();
  for (const [number, { meta }] of plot.data.entries()) {
    if (meta?.clock === undefined) continue;
    const line = { ...meta, number, times: times[meta.clock], values: new Float32Array(await inflated(meta.values)) };
    panels.set(meta.panel, [...(panels.get(meta.panel) ?? []), line]);
  }

  let shown = String(span);
  function redraw() {
    const { range } = plot.layout.xaxis;
    if (String(range) === shown) return;
    shown = String(range);
    const [start, end] = range;
    const update = { x: [], y: [], mode: [] };
    for (const lines of panels.values()) {
      const steps = Math.ceil(Math.max(plot.clientWidth, 1000) / Math.ceil(lines.length / 3));
      const step = (end - start) / steps;
      const found = lines.flatMap((line) => landmarks(line, start, step, steps));
      const moments = Float64Array.from([start, end, ...found]).sort();
      for (const drawn of lines.map((line) => points(line, moments, step))) {
        for (const key of Object.keys(update)) update[key].push(drawn[key]);
      }
    }
    Plotly.restyle(plot, update, [...panels.values()].flat().map(({ number }) => number));
  }
  plot.on("plotly_relayout", redraw);
  redraw();
}
