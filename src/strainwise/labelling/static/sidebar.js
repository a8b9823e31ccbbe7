// The selection, the classes with their counts, and the channels.

import { KEYS, byId, colour, element, page, wallClock } from "./model.js";
import { draw } from "./plot.js";

export function showSidebar(canUndo) {
  const { selected, state, about } = page;
  byId("what").textContent = heading(selected);
  byId("when").textContent = selected
    ? `${selected.start.toFixed(2)} to ${selected.end.toFixed(2)} s\n${wallClock(selected.start)}`
    : "Drag across a passage, or press N.";
  byId("left").textContent = `Proposals left in this file: ${state.proposals.length}`;
  byId("classes").replaceChildren(...state.classes.map(({ name, here, everywhere }, i) => element(
    "button",
    { value: name, style: `--colour: ${colour({ label: name })}` },
    i < KEYS.length ? element("kbd", {}, KEYS[i].toUpperCase()) : "",
    name,
    element("span", { className: "count" }, `${here} / ${everywhere}`),
  )));
  const covered = state.labelled.reduce((sum, { start, end }) => sum + end - start, 0);
  byId("coverage").textContent = covered
    ? `${Math.round((100 * covered) / about.duration)} % of this file is marked as fully labelled. Elsewhere a fit uses only the labels.`
    : "A fit takes all unlabelled time in this file as free of passages. If you label only a part, mark it with M.";
  byId("accept").disabled = !(selected?.label && ["proposal", "draft"].includes(selected.kind));
  byId("delete").disabled = !selected;
  byId("delete").lastChild.textContent = selected?.kind === "proposal" ? "Dismiss" : "Delete";
  byId("undo").disabled = !canUndo;
}

function heading(span) {
  if (!span) return "Nothing selected";
  if (span.kind === "labelled") return "Fully labelled span";
  if (span.kind === "label") return span.label;
  if (!page.state.classes.length) return "Add a class below to label this";
  if (!span.label) return `${span.kind === "draft" ? "New span" : "Activity"}: press a class's key`;
  return `${span.label}? ${Math.round(100 * span.confidence)} % sure`;
}

export function showChannels() {
  const names = page.about.channels;
  byId("channels").replaceChildren(...names.map((name) => {
    const shown = element("input", { type: "checkbox", checked: page.channels.includes(name) });
    const squeezed = element("input", { type: "radio", name: "fsst", checked: name === page.spectrogram });
    squeezed.ariaLabel = `FSST of ${name}`;
    shown.onchange = () => {
      page.channels = names.filter((other) => (other === name ? shown.checked : page.channels.includes(other)));
      shown.blur();
      draw();
    };
    squeezed.onchange = () => {
      page.spectrogram = name;
      squeezed.blur();
      draw();
    };
    return element("div", {}, element("label", {}, shown, ` ${name}`), squeezed);
  }));
}
