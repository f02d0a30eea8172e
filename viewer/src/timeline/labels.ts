/* The names beside the tracks. Only the rows in sight have an element. */

import { toggleFold, togglePin } from "../actions";
import type { App } from "../app";
import { button, element } from "../dom";
import { hasBars } from "../tree";
import type { Placed, Row } from "./rows";

const INDENT = 11;

export function labelId(row: Row): string {
  return `${row.section}-${row.track?.id ?? 0}`;
}

function addControls(app: App, label: HTMLElement, row: Row): void {
  const { track } = row;

  if (!track) return;
  label.addEventListener("click", ({ target }) => {
    if (target instanceof HTMLButtonElement) return;
    const onTwisty = target === label.firstChild;

    if (row.folded !== null && (onTwisty || !hasBars(track))) toggleFold(app, track.id);
    app.update({ track: track.id }, "detail");
  });
  if (!hasBars(track)) return;

  const isPinned = app.state.pins.includes(track.id);
  const pin = button(isPinned ? "Unpin" : "Pin", () => togglePin(app, track.id));
  pin.tabIndex = -1;
  label.classList.toggle("pinned", row.section === "pins");
  label.append(pin);
}

function makeLabel(app: App, row: Row): HTMLElement {
  const label = element(
    "div",
    `label ${row.kind}`,
    element("span", "twisty"),
    element("span", "name", row.name),
    element("span", "detail", row.detail),
  );

  label.id = labelId(row);
  label.title = `${row.name} ${row.detail}`;
  label.style.height = `${row.height}px`;
  label.style.lineHeight = `${row.headHeight - 1}px`;
  label.style.top = `${row.top}px`;
  label.style.paddingLeft = `${8 + row.level * INDENT}px`;
  label.setAttribute("role", "treeitem");
  label.setAttribute("aria-level", String(row.level + 1));
  if (row.folded !== null) label.setAttribute("aria-expanded", String(!row.folded));
  addControls(app, label, row);
  return label;
}

/** A label outlives a new layout that leaves it as it was, so that a click on it is not lost. */
function identity(app: App, row: Row): string {
  const isPinned = app.state.pins.includes(row.track?.id ?? 0);

  return [labelId(row), row.name, row.detail, row.top, row.height, row.folded, isPinned].join();
}

export class Labels {
  private readonly sheet = element("div");
  private shown = new Map<string, HTMLElement>();

  constructor(
    private readonly app: App,
    private readonly box: HTMLElement,
  ) {
    box.append(this.sheet);
  }

  /** The box covers the canvas from `top` to `bottom`. */
  show(placed: Placed[], top: number, bottom: number): void {
    const { app } = this;
    const wanted = new Map<string, HTMLElement>();
    const first = placed[0];

    // Its upper border lies above that.
    this.box.style.top = `${top - 1}px`;
    this.box.style.height = `${bottom - top + 1}px`;
    if (first) this.sheet.style.translate = `0 ${first.y - first.row.top - top}px`;
    for (const { row } of placed) {
      const key = identity(app, row);
      const label = this.shown.get(key) ?? this.sheet.appendChild(makeLabel(app, row));
      const selected = String(row.track?.id === app.state.track);

      if (label.getAttribute("aria-selected") !== selected)
        label.setAttribute("aria-selected", selected);
      wanted.set(key, label);
    }
    for (const [key, label] of this.shown) if (!wanted.has(key)) label.remove();
    this.shown = wanted;
  }
}
