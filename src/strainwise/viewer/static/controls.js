// The mouse, the keys and the menus that move the view. A page adds what is its own through `connect`.

import { ask, busy, byId, element, tell } from "./common.js";
import { draw } from "./panels.js";
import { point, showClock } from "./readout.js";
import { centre, changed, look, onChange, pan, view, zoom } from "./view.js";

export const CLICK_PIXELS = 4;
const MOST_CHANNELS = 64;
const GO_TO_SECONDS = 60;
const surface = byId("surface");
const overview = byId("overview");
const MOVES = {
  arrowleft: () => pan(-0.4), arrowright: () => pan(0.4), arrowup: () => zoom(0.5), arrowdown: () => zoom(2),
  home: () => look(), g: () => byId("go-to").focus(),
};

export function timeAt(event) {
  const { left, width } = surface.getBoundingClientRect();
  const time = view.span[0] + ((event.clientX - left) / width) * (view.span[1] - view.span[0]);
  return Math.min(Math.max(time, 0), view.about.duration);
}

// Follow the mouse until it lets go. `finish` learns whether it moved.
export function follow(down, move, finish = () => {}) {
  const target = down.currentTarget;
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

// `actionFor(key, event)` gives the page's action for a key, and `drag` takes the left button on the plot.
// `run` runs an action, `open` shows other files, and `paint` draws on the overview.
export function connect({ actionFor, drag, run, open, paint = () => {} }) {
  document.onkeydown = (event) => onKey(event, actionFor);
  connectMouse(drag);
  byId("message").onclick = () => tell();
  byId("screened").onchange = ({ target }) => choose(target, { screened: target.checked });
  byId("go").onsubmit = (event) => {
    const text = byId("go-to").value;
    event.preventDefault();
    byId("go-to").blur();
    run(async () => {
      const { files, time } = await busy("Looking…", () => ask("locate", { files: view.files, text }));
      const width = Math.min(view.span[1] - view.span[0], GO_TO_SECONDS);
      if (String(files) !== String(view.files)) await open(files);
      centre(time, width);
      showClock(time);
      byId("go").reset();
    });
  };
  window.onresize = () => view.about && changed();
  onChange(() => {
    byId("channel-count").textContent = `Channels: ${view.channels.length} of ${view.about.channels.length} ▾`;
    showClock();
    showOverview(paint);
    draw();
  });
}

function onKey(event, actionFor) {
  const key = event.key.toLowerCase();
  if (document.querySelector("dialog[open]") || event.target.closest("[popover]")) return;
  if (event.target.matches("input:not([type]), select")) {
    if (key === "escape") event.target.blur();
    return;
  }
  const forTheBrowser = event.altKey || ((event.ctrlKey || event.metaKey) && !["z", "y"].includes(key));
  const forAControl = (key === "enter" && event.target.matches("button"))
    || (key === "escape" && document.querySelector(":popover-open"));
  const action = forTheBrowser || forAControl ? null : actionFor(key, event) ?? MOVES[key];
  if (!action) return;
  event.preventDefault();
  if (view.about) action();
}

function connectMouse(drag) {
  surface.onpointerdown = (down) => {
    document.activeElement.blur();
    if (!view.about) return;
    if (!down.shiftKey && down.button === 0) return drag(down);
    const [start, end] = view.span;
    const shift = (event) => ((down.clientX - event.clientX) / surface.clientWidth) * (end - start);
    follow(down, (event) => look(start + shift(event), end + shift(event)));
  };
  surface.oncontextmenu = (event) => event.preventDefault();
  surface.addEventListener("pointermove", (event) => view.about && point(event));
  surface.addEventListener("pointerleave", () => view.about && point(null));
  surface.addEventListener("wheel", (event) => {
    event.preventDefault();
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan((event.deltaX || event.deltaY) / 800);
    else zoom(Math.exp(event.deltaY / 300), timeAt(event));
  }, { passive: false });
  overview.onpointerdown = (down) => {
    const go = (event) => centre((event.offsetX / overview.clientWidth) * view.about.duration);
    go(down);
    follow(down, go);
  };
}

function showOverview(paint) {
  const { clientWidth: width, clientHeight: height } = overview;
  const pen = Object.assign(overview, { width, height }).getContext("2d");
  const scale = width / view.about.duration;
  paint(pen, scale, height);
  pen.lineWidth = 2;
  pen.strokeRect(view.span[0] * scale, 1, Math.max((view.span[1] - view.span[0]) * scale, 2), height - 2);
}

function choose(control, choice) {
  Object.assign(view, choice);
  if (control.matches(":not(:focus-visible)")) control.blur();
  changed();
}

export function showChannels() {
  const names = view.about.channels;
  const fsstButton = (name) => element("input", {
    type: "radio",
    name: "fsst",
    checked: name === view.spectrogram,
    ariaLabel: name === null ? "No FSST" : `FSST of ${name}`,
    onchange: ({ target }) => choose(target, { spectrogram: name }),
  });
  const box = (name) => element("input", {
    type: "checkbox",
    checked: view.channels.includes(name),
    onchange: ({ target }) => {
      target.checked &&= view.channels.length < MOST_CHANNELS;
      const channels = names.filter((other) => (other === name ? target.checked : view.channels.includes(other)));
      choose(target, { channels });
    },
  });
  byId("channels").replaceChildren(
    ...names.map((name) => element("div", {}, element("label", {}, box(name), ` ${name}`), fsstButton(name))),
    element("div", {}, element("small", {}, "no FSST"), fsstButton(null)),
  );
  byId("screened").checked = view.screened;
}
