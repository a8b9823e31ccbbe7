// The selection, the lanes and classes with their counts, the buttons, and the progress.

import { byId, element } from "../../viewer/static/common.js";
import { seconds, view, wallClock } from "../../viewer/static/view.js";
import { CLASS_KEYS, LANE_KEYS, colour, file, isSaved, page } from "./model.js";

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const labelsIn = ({ labels }) => sum(Object.values(labels));

export function showSidebar() {
  const { selected } = page;
  byId("what").textContent = heading(selected);
  byId("when").textContent = selected
    ? `${seconds(selected.start)} to ${seconds(selected.end)} s${laneOf(selected)}\n${wallClock(selected.start)}`
    : "Drag across a passage, or press N for the next one, here or in the next file.";
  byId("accept").disabled = !(selected?.label && !isSaved(selected));
  byId("delete").disabled = !selected;
  byId("delete").lastChild.textContent = { proposal: "Dismiss", dismissed: "Restore" }[selected?.kind] ?? "Delete";
  byId("undo").disabled = !page.done.length;
  byId("redo").disabled = !page.undone.length;
  showNames();
  showProgress();
}

function heading(span) {
  if (!span) return "Nothing selected";
  if (span.kind === "label") return span.label;
  if (isSaved(span)) return span.kind === "labelled" ? "Fully labelled span" : "Dismissed proposal";
  if (!page.state.classes.length) return "Add a class below to label this";
  if (!span.label) return `${span.kind === "draft" ? "New span" : "Activity"}: press a class's key`;
  return `${span.label}? ${Math.round(100 * span.confidence)} % sure`;
}

function laneOf(span) {
  const lane = isSaved(span) ? span.lane : page.lane;
  return lane ? `, lane ${lane}` : "";
}

// A list that has not changed is left alone: replacing it would close it, or take a button from under a click.
function update(id, content, make) {
  const [target, text] = [byId(id), JSON.stringify(content)];
  if (target.shown !== text) Object.assign(target, { shown: text }).replaceChildren(...content.map(make));
}

function nameButtons(name, key, count, properties) {
  const text = name ?? "no lane";
  return element(
    "div",
    { className: "name", named: name },
    element(
      "button",
      { className: "choose", title: text, ...properties },
      key ? element("kbd", {}, key.toUpperCase()) : "",
      element("span", {}, text),
      element("span", { className: "count" }, count),
    ),
    element("button", { className: "edit", title: "Rename, merge or remove", ariaLabel: `Edit ${text}` }, "⋯"),
  );
}

function showNames() {
  const { classes, lanes } = page.state;
  update("classes", classes, ({ name, here, everywhere }, i) => (
    nameButtons(name, CLASS_KEYS[i], `${here} / ${everywhere}`, { style: `--colour: ${colour({ label: name })}` })
  ));
  const withChoice = lanes.map((lane) => ({ ...lane, chosen: lane.name === page.lane }));
  update("lanes", withChoice, ({ name, everywhere, chosen }, i) => (
    nameButtons(name, name && LANE_KEYS[i], everywhere, { ariaPressed: chosen, disabled: !name })
  ));
  const choices = [
    ["open proposals", { kind: "proposal" }],
    ["dismissed proposals", { kind: "dismissed" }],
    ["all labels", { kind: "label" }],
    ...classes.map(({ name }) => [`labels: ${name}`, { kind: "label", label: name }]),
  ];
  update("through", choices, ([text, through]) => element("option", { value: JSON.stringify(through) }, text));
  byId("through").value = JSON.stringify(page.through);
}

function showProgress() {
  const { proposals, dismissed, labels, labelled, files } = page.state;
  byId("left").textContent = `This file: ${counted(proposals.length, "proposal")} left, ${dismissed.length} dismissed.`;
  const marked = sum(labelled.filter(({ lane }) => !lane).map(({ start, end }) => end - start)) / view.about.duration;
  byId("coverage").textContent = labelled.length
    ? `A fit uses its labels and the ${Math.min(Math.round(100 * marked), 100)} % in green.`
    : `A fit ${labels.length ? "takes all of it as fully labelled" : "leaves it out, as it has no labels"}.`;
  const done = files.filter(({ left }) => left === 0).length;
  const total = counted(sum(files.map(labelsIn)), "label");
  byId("folder").textContent = `${done} of ${counted(files.length, "file")} done, ${total}.`;
  showFiles();
}

export function showFiles() {
  const texts = view.folder.names.map((name, number) => {
    const own = page.state?.files[number] ?? { labels: {}, left: null };
    const left = own.left === null ? "" : own.left ? `${own.left} left` : "done";
    const remarks = page.faults[number] ? ["cannot be read"] : [labelsIn(own) && counted(labelsIn(own), "label"), left];
    return [name, ...remarks.filter(Boolean)].join(" · ");
  });
  update("file", texts, (text, value) => element("option", { value }, text));
  byId("file").value = file();
}

// Resolves to the new name, to null for "remove", or to undefined.
export function askName(column, name) {
  const entries = column === "label" ? page.state.classes : page.state.lanes;
  const others = entries.map((entry) => entry.name).filter((other) => other && other !== name);
  const { everywhere } = entries.find((entry) => entry.name === name);
  const noun = column === "label" ? "class" : "lane";
  const [dialog, input] = [byId("naming"), byId("new-name")];
  byId("naming-what").textContent = `${name ?? "No lane"}: ${counted(everywhere, "label")} in all files`;
  byId("naming-help").textContent = `The name of another ${noun} merges the two. Undo takes any of this back.${
    column === "label" ? " Remove gives the labels the class unknown, which a fit leaves out." : ""}`;
  byId("known-names").replaceChildren(...others.map((value) => element("option", { value })));
  byId("remove").disabled = everywhere > 0 && (column === "lane" || name === "unknown");
  input.oninput = () => {
    const merges = others.some((other) => other.toLowerCase() === input.value.trim().toLowerCase());
    byId("rename").textContent = merges ? "Merge" : "Rename";
  };
  Object.assign(input, { value: "", placeholder: name ?? "" }).oninput();
  Object.assign(dialog, { returnValue: "" }).showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      document.activeElement.blur();
      resolve({ rename: input.value, remove: null }[dialog.returnValue]);
    };
  });
}
