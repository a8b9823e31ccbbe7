// The page of `strainwise plot`: files over each other, their screened spans, and the spectra of the view.

import { ask, busy, byId, chip, complain, element, latest, tell } from "./common.js";
import { connect, follow, showChannels, timeAt } from "./controls.js";
import { AXIS, STROKE, domains, drawn, frame } from "./panels.js";
import { centre, look, onChange, readFolder, request, seconds, show, view } from "./view.js";

const SPECTRA_DELAY_MS = 150; // They take longest, so they wait until the view rests.
let queue = Promise.resolve();
let visited = null; // The screened span that N or B showed last.

function run(action) {
  queue = queue.then(() => tell()).then(action).catch(complain);
}

async function open(files, [first, last] = view.span ?? view.folder.span) {
  try {
    show(files, await busy("Loading…", () => ask("describe", { files })));
  } finally {
    showFiles();
  }
  showChannels();
  look(first, Math.min(last ?? Infinity, view.about.duration));
}

// A damaged file must not keep the others from being seen.
async function openFirst() {
  const { names, colours } = view.folder;
  const [files, faults] = [[], []];
  for (const file of view.files.length ? view.files : names.keys()) {
    if (files.length === colours.length) break;
    await ask("describe", { files: [file] }).then(() => files.push(file), ({ message }) => faults.push(message));
  }
  if (files.length) await open(files);
  if (faults.length) tell("error", faults.join("\n"));
}

function showFiles() {
  const { names, colours } = view.folder;
  const zoomed = () => view.span[1] - view.span[0] < view.about.duration;
  const choose = (files) => () => run(() => open(files(), zoomed() ? view.span : [0]));
  const toggled = (file) => [...view.files, file].filter((other) => other !== file || !view.files.includes(file));
  byId("files").replaceChildren(...names.map((name, file) => {
    const checked = view.files.includes(file);
    const disabled = view.files.length === (checked ? 1 : colours.length);
    const box = element("input", { type: "checkbox", checked, disabled, onchange: choose(() => toggled(file)) });
    const alone = element("button", { ariaLabel: `Only ${name}`, onclick: choose(() => [file]) }, "only");
    return element("div", {}, element("label", {}, box, ` ${name}`), alone);
  }));
  const more = names.length - view.files.length;
  byId("legend").replaceChildren(
    ...view.files.flatMap((file, place) => [chip(names[file], colours[place]), " "]),
    more ? element("small", {}, `and ${more} more under Files`) : "",
  );
  view.headroom = byId("legend").clientHeight + 2;
}

async function step(direction) {
  const [first, last] = view.span;
  const inView = visited && first <= visited.end && visited.start <= last;
  const time = inView ? visited.start : view.span[direction > 0 ? 0 : 1] - direction * 1e-9;
  const mark = await ask("next_mark", { ...request(), time, direction });
  if (!mark) {
    byId("found").textContent = `No screened span ${direction > 0 ? "follows" : "comes before"}.`;
    return;
  }
  visited = mark;
  const source = view.files.length > 1 ? ` of ${view.folder.names[view.files[mark.file]]}` : "";
  byId("found").textContent = `${mark.kind} in ${mark.channel}${source} at ${seconds(mark.start)} s`;
  centre((mark.start + mark.end) / 2, Math.max(3 * (mark.end - mark.start), 200 / view.about.rate));
}

function showKinds() {
  const kinds = Object.entries(drawn.counts).map(([kind, count]) => chip(`${kind} ${count}`, view.folder.kinds[kind]));
  byId("kinds").replaceChildren(...(kinds.length ? kinds : ["The screening found nothing in these channels."]));
  byId("next").disabled = byId("back").disabled = !kinds.length;
}

function drag(down) {
  const band = byId("band");
  let span = null;
  const stretch = (event) => {
    span = [timeAt(down), timeAt(event)].sort((a, b) => a - b);
    const [left, right] = span.map((time) => (100 * (time - view.span[0])) / (view.span[1] - view.span[0]));
    Object.assign(band, { hidden: false, style: `left: ${left}%; width: ${right - left}%` });
  };
  follow(down, stretch, (moved) => {
    band.hidden = true;
    if (moved) look(...span);
  });
}

const drawSpectra = latest(async () => {
  const [start, end] = view.span;
  const panels = await ask("spectra", { ...request(), start, end });
  const { rows } = domains(panels.length);
  const title = (text) => ({ text, standoff: 4, font: { size: 11 } });
  const layout = {
    ...frame(byId("spectra").clientWidth, { l: 62, r: 12 }),
    title: { text: "Power spectral density of the view", font: { size: 13 }, y: 1, yanchor: "top", pad: { t: 7 } },
    xaxis: { ...AXIS, title: title("frequency [Hz]"), anchor: `y${panels.length}`, hoverformat: ".5~g" },
    hovermode: "x unified",
    uirevision: view.about.rate, // A zoom into the frequencies outlasts one in time.
  };
  const plain = (text) => element("b", {}, text).innerHTML; // Plotly would obey tags.
  const traces = panels.flatMap(({ unit, lines }, i) => {
    layout[`yaxis${i + 1}`] = {
      ...AXIS, type: "log", exponentformat: "power", minorloglabels: "none", hoverformat: ".4g", fixedrange: true,
      domain: rows[i], title: title(plain(unit)),
    };
    return lines.map(({ file, x, y }) => ({
      x, y, yaxis: `y${i + 1}`, mode: "lines", line: { ...STROKE, color: view.colourOf(file) },
      name: plain(view.folder.names[view.files[file]]),
    }));
  });
  await Plotly.react("spectra", traces, layout, { displayModeBar: false });
});

run(async () => {
  await readFolder();
  view.spectrogram ??= null;
  view.colourOf = (file) => view.folder.colours[file];
  drawn.onDrawn = showKinds;
  const steps = { n: () => run(() => step(1)), b: () => run(() => step(-1)) };
  connect({ actionFor: (key) => steps[key], drag, run, open });
  byId("next").onclick = steps.n;
  byId("back").onclick = steps.b;
  byId("surface").ondblclick = () => look();
  let waiting = null;
  onChange(() => {
    clearTimeout(waiting);
    waiting = setTimeout(drawSpectra, SPECTRA_DELAY_MS);
  });
  await openFirst();
});
