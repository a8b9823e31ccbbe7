// Keys and buttons.

import * as act from "./actions.js";
import { KEYS, ask, byId, complain, element, page } from "./model.js";
import { listen, look, pan, zoom } from "./spans.js";

const REFRESH_MS = 3000;
let queue = Promise.resolve();

// One action at a time, so that a quick second key meets the next proposal and not the same one.
function run(action) {
  queue = queue.then(() => complain(null)).then(action).catch(complain);
}

const BUTTONS = {
  accept: act.accept, delete: act.remove, undo: act.undo, mark: act.mark,
  next: () => act.step(1), back: () => act.step(-1),
};
const ACTIONS = {
  enter: act.accept, delete: act.remove, backspace: act.remove, z: act.undo, m: act.mark,
  n: BUTTONS.next, b: BUTTONS.back, escape: () => act.select(null),
};
const MOVES = {
  arrowleft: () => pan(-0.4), arrowright: () => pan(0.4), arrowup: () => zoom(0.5), arrowdown: () => zoom(2),
  home: () => look(0, page.about.duration),
};

function onKey(event) {
  const key = event.key.toLowerCase();
  const browsers = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
  if (browsers || event.target.matches("input, select") || (key === "enter" && event.target.matches("button"))) return;
  const name = key.length === 1 && page.state.classes[KEYS.indexOf(key)]?.name;
  const action = name ? () => act.classify(name) : ACTIONS[key];
  if (!action && !MOVES[key]) return;
  event.preventDefault();
  if (!action) MOVES[key]();
  else if (!event.repeat) run(action); // A key that is held down must not label a whole file.
}

function connect() {
  document.onkeydown = onKey;
  for (const [id, action] of Object.entries(BUTTONS)) {
    byId(id).onclick = () => {
      byId(id).blur();
      run(action);
    };
  }
  byId("classes").onclick = ({ target }) => run(() => act.classify(target.closest("button")?.value));
  byId("new-class").onsubmit = (event) => {
    const { value } = byId("class-name");
    event.preventDefault();
    event.target.reset();
    byId("class-name").blur();
    run(() => act.addClass(value));
  };
  byId("error").onclick = () => complain(null);
  listen({ select: (span) => run(() => act.select(span)), adjust: (...spans) => run(() => act.adjust(...spans)) });
  const refresh = () => {
    if (!document.hidden) queue = queue.then(act.refresh).catch(complain);
  };
  window.onfocus = refresh;
  setInterval(refresh, REFRESH_MS);
}

async function open(file, view) {
  await act.open(file, view);
  if (!document.onkeydown) connect();
}

run(async () => {
  page.files = await ask("files", {});
  byId("file").append(...page.files.map((name, value) => element("option", { value }, name)));
  byId("file").onchange = ({ target }) => {
    const file = Number(target.value);
    target.blur();
    run(() => open(file));
  };
  await open(...JSON.parse(sessionStorage.getItem(`view${location.search}`) ?? "[0]"));
});
