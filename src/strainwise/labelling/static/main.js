// The page of `strainwise label`: its keys and buttons.

import { byId, complain, tell } from "../../viewer/static/common.js";
import { connect } from "../../viewer/static/controls.js";
import { look, onChange, readFolder, view } from "../../viewer/static/view.js";
import * as act from "./actions.js";
import { CLASS_KEYS, LANE_KEYS, file, laneNames, page } from "./model.js";
import { askName, showFiles, showSidebar } from "./sidebar.js";
import { drag, paintOverview, showSpans } from "./spans.js";
import { back, load, next, open, openFirst, select, stepThrough } from "./steps.js";

const REFRESH_MS = 3000;
let queue = Promise.resolve();
let failures = 0;

// One action at a time, so that a quick second key meets the next proposal and not the same one.
function run(action) {
  queue = queue.then(action).catch((error) => {
    failures++;
    complain(error);
    showFiles();
  });
}

function runAnywhere(action) {
  tell();
  run(action);
}

// A key that waits behind a failure, or while another file opens, would meet a span that it was not meant for.
function runHere(action) {
  const situation = () => `${failures} ${file()}`;
  const pressed = situation();
  runAnywhere(() => page.state && situation() === pressed && action());
}

const BUTTONS = { accept: act.accept, delete: act.remove, mark: act.mark, undo: act.undo, redo: act.redo, next, back };
const KEYS = {
  enter: act.accept, delete: act.remove, backspace: act.remove, m: act.mark, z: act.undo, x: act.redo, n: next, b: back,
  escape: () => select(null),
};

function actionFor(key, { ctrlKey, metaKey, shiftKey, repeat }) {
  const [place, lane] = [CLASS_KEYS, LANE_KEYS].map((keys) => [...keys].indexOf(key));
  let action = KEYS[key];
  if ((key === "y" && (ctrlKey || metaKey)) || (key === "z" && shiftKey)) action = act.redo;
  else if (place >= 0) action = () => act.classify(page.state.classes[place]?.name);
  else if (lane >= 0) action = () => laneNames()[lane] && act.chooseLane(laneNames()[lane]);
  return action && (() => repeat || runHere(action)); // A key that is held down must not label a whole file.
}

// The second click of a double click would meet the next proposal, which nobody has seen yet.
function onClick(id, press, repeats = false) {
  byId(id).onclick = (event) => {
    const button = event.target.closest("button");
    if (event.detail) button?.blur(); // Or Enter would press it again.
    if (button && (repeats || event.detail < 2)) press(button);
  };
}

function connectNames(column, list, input, choose) {
  onClick(list, async (button) => {
    const { named } = button.parentElement;
    if (button.matches(".choose")) return runHere(() => choose(named));
    const to = await askName(column, named);
    if (to !== undefined) runHere(() => act.rename(column, named, to));
  });
  // The field keeps the focus for the next name, whose letters would otherwise run as keys.
  const { placeholder, form } = input;
  input.onfocus = () => Object.assign(input, { placeholder: "A name and Enter, or Esc to go on" });
  input.onblur = () => Object.assign(input, { placeholder });
  form.onsubmit = (event) => {
    const name = input.value;
    event.preventDefault();
    form.reset();
    if (name.trim()) runAnywhere(() => act.addName(column, name));
    else input.blur();
  };
}

function onChoice(id, action) {
  byId(id).onchange = ({ target }) => {
    const choice = JSON.parse(target.value);
    target.blur();
    runAnywhere(() => action(choice));
  };
}

function connectAll() {
  onChange(showSpans);
  onChange(showSidebar);
  const gestures = {
    select: (span) => runHere(() => select(span)),
    adjust: (span, moved) => runHere(() => act.adjust(span, moved)),
  };
  connect({
    actionFor,
    drag: (down) => drag(down, gestures),
    run: runAnywhere,
    open: ([number]) => load(number),
    paint: paintOverview,
  });
  for (const [id, action] of Object.entries(BUTTONS)) {
    onClick(id, () => runHere(action), ["undo", "redo", "next", "back"].includes(id));
  }
  connectNames("label", "classes", byId("class-name"), act.classify);
  connectNames("lane", "lanes", byId("lane-name"), act.chooseLane);
  onChoice("file", open);
  onChoice("through", stepThrough);
  let refreshing = false;
  const refresh = () => {
    if (document.hidden || !page.state || refreshing) return;
    refreshing = true;
    run(() => act.refresh().finally(() => { refreshing = false; }));
  };
  window.onfocus = refresh;
  setInterval(refresh, REFRESH_MS);
}

// After a reload, all is as it was.
async function resume() {
  const [{ selected }, { span }] = [page, view];
  await load(file());
  act.reselect(selected);
  look(...span);
}

run(async () => {
  await readFolder();
  connectAll();
  const first = () => openFirst(view.folder.names.keys());
  await (view.files.length ? resume().catch(first) : first());
  showFiles();
});
