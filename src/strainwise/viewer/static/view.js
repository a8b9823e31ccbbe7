// What is on show: the files, the channels and the span of time.

import { ask, keep } from "./common.js";

export const view = {
  folder: null, // The names of all files, and the colours.
  files: [], // The numbers of those on show.
  about: null, // Their channels, duration and clock.
  span: null,
  channels: [],
  spectrogram: undefined, // A channel's name, or null for none.
  screened: undefined,
  headroom: 20, // Pixels above the panels.
  colourOf: () => "#101418",
};
keep(view, "view", "files", "span", "channels", "spectrogram", "screened");

const FIRST_CHANNELS = 6;
const watchers = [];
export const onChange = (watcher) => watchers.push(watcher);
export const changed = () => watchers.forEach((watcher) => watcher());
export const request = () => ({ files: view.files, channels: view.channels, screened: view.screened });
export const middle = () => (view.span[0] + view.span[1]) / 2;

export async function readFolder() {
  view.folder = await ask("files");
  view.screened ??= view.folder.screened;
}

// Take in files that the server has described. The chosen channels stay where these files have them.
export function show(files, about, preferred = []) {
  Object.assign(view, { files, about });
  view.channels = view.channels.filter((name) => about.channels.includes(name));
  if (!view.channels.length) view.channels = [...new Set([...preferred, ...about.channels])].slice(0, FIRST_CHANNELS);
  if (view.spectrogram !== null && !about.channels.includes(view.spectrogram)) view.spectrogram = view.channels[0];
}

export function look(start = 0, end = view.about.duration) {
  const { duration, rate } = view.about;
  const width = Math.min(Math.max(end - start, 10 / rate), duration);
  const first = Math.min(Math.max((start + end - width) / 2, 0), duration - width);
  view.span = [first, first + width];
  changed();
}

export const centre = (time, width = view.span[1] - view.span[0]) => look(time - width / 2, time + width / 2);
export const zoom = (factor, about = middle()) => look(...view.span.map((time) => about + (time - about) * factor));
export const pan = (widths) => centre(middle() + widths * (view.span[1] - view.span[0]));

// With as many decimals as tell one sample from the next.
const decimals = () => Math.min(Math.max(Math.ceil(Math.log10(view.about.rate) - 1e-6), 2), 9);
export const seconds = (time) => time.toFixed(decimals());

// The logger's own clock, never moved to the browser's time zone.
export function wallClock(time) {
  if (view.about.start === null) return "";
  const text = new Date(Math.round((view.about.start + Number(seconds(time))) * 1000)).toISOString();
  return `${text.slice(0, 10)} ${text.slice(11, decimals() > 2 ? 23 : 22)} ${view.about.zone}`.trim();
}
