// What the page knows, and its line to the server.

export const LABELLED = "(labelled)";
export const DISMISSED = "(dismissed)";
export const KEYS = "1234567890qwertyuiop";
const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#B8860B", "#3A9AD9", "#6A3D9A", "#8C6D31", "#C2185B", "#4D7C0F"];

export const page = {
  files: [],
  file: 0,
  about: null, // The file's channels, duration and clock.
  state: null, // Its labels and open proposals, and the classes.
  view: [0, 1],
  channels: [],
  spectrogram: null,
  selected: null, // {kind, start, end, label}, of kind "label", "labelled", "proposal" or "draft".
};

export const byId = (id) => document.getElementById(id);

// Strings among the children become text nodes, so no name is ever read as markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export async function ask(what, fields) {
  const response = await fetch(`api/${what}`, { method: "POST", body: JSON.stringify(fields) }).catch(() => {
    throw new Error("The server does not answer. Start `strainwise label` again and open its new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function complain(error) {
  byId("error").textContent = error?.message ?? "";
  byId("error").hidden = !error;
}

export function spans() {
  const { labelled, proposals, labels } = page.state;
  const of = (kind, rows) => rows.map((row) => ({ ...row, kind }));
  return [...of("labelled", labelled), ...of("proposal", proposals), ...of("label", labels)];
}

export const same = (a, b) => Boolean(a && b) && a.kind === b.kind && a.start === b.start && a.end === b.end;
export const overlap = (a, b) => a.start < b.end && b.start < a.end;

export function colour({ kind, label }) {
  if (kind === "labelled") return "#1A7F37";
  const place = page.state.classes.findIndex(({ name }) => name === label);
  return place < 0 ? "#57606A" : COLOURS[place % COLOURS.length];
}

// The logger's own clock, never moved to the browser's time zone.
export function wallClock(seconds) {
  if (page.about.start === null) return "";
  const text = new Date((page.about.start + seconds) * 1000).toISOString();
  return `${text.slice(0, 10)} ${text.slice(11, 22)} ${page.about.zone}`.trim();
}
