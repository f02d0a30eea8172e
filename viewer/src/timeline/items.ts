/* Reading a lane's items: what lies under the pointer, and what to call it. */

import { type Exact, type Range, type Style, STYLES, type Summary, type Time } from "../api";
import type { App } from "../app";
import { count, duration } from "../format";
import { LOOKS } from "../looks";
import { length } from "../viewport";
import type { TrackData } from "./intervals";
import { bandOf, type Row } from "./rows";

export type Item = Exact | Summary;

export function styleOf(item: Item): Style {
  return STYLES[item[2]] ?? "unknown";
}

/** Of a summary, its longest member. */
export function rangeOf(item: Item): Range {
  return item.length === 5 ? { begin: item[0], end: item[1] } : { begin: item[7], end: item[8] };
}

/** What its bar may say, the longest first. Only a name is worth cutting short. */
export function captionsOf(row: Row, style: Style, name: string): string[] {
  switch (style) {
    case "running":
      if (row.kind === "cpu") return [name];
      return name ? [`running on ${name}`, name, ""] : ["running", ""];
    case "stolen":
      return name ? [`stolen by ${name}`, `by ${name}`, "stolen", ""] : ["stolen", ""];
    case "waiting":
    case "preempted":
    case "uninterruptible":
      return [style, ""];
    case "blocked":
    case "idle":
      return [];
    default:
      return [name];
  }
}

/** The item at `time`, or else one within `slack` of it; `y` is from the row's top. */
export function itemAt(
  row: Row,
  data: TrackData,
  y: number,
  time: Time,
  slack: number,
): Item | null {
  const lanes = data.lanes.filter((lane) => {
    const band = bandOf(row, lane.kind, lane.depth);

    return band && y >= band.top - 1 && y <= band.top + band.height;
  });
  // Stolen time is drawn over the state.
  lanes.sort((a, b) => Number(b.kind === "stolen") - Number(a.kind === "stolen"));

  for (const reach of [0, slack])
    for (const { items } of lanes) {
      const found = items.find((item) => item[0] - reach <= time && time < item[1] + reach);

      if (found) return found;
    }
  return null;
}

function headline(app: App, row: Row, item: Item, name: string): string[] {
  const style = styleOf(item);
  const { words } = LOOKS[style];
  const other = app.tree.describe(item[4]) || name;

  switch (style) {
    case "running":
      return [row.kind === "cpu" ? other : name ? `Running on ${name}` : words];
    case "stolen":
      return [words, other && `The CPU was held longest by ${other}`];
    case "waiting":
    case "blocked":
    case "uninterruptible":
      return [words, other && `Woken by ${other}`];
    default:
      return [name ? `${words}: ${name}` : words];
  }
}

/** The lines of its tooltip. */
export function describeItem(app: App, row: Row, data: TrackData, item: Item): string[] {
  const range = rangeOf(item);

  return [
    ...headline(app, row, item, data.names[item[3]] ?? ""),
    `${duration(length(range))} from ${app.seconds(range.begin)}`,
    item.length === 5 ? "" : `It stands for ${count(item[5])} intervals here; zoom in to see them.`,
  ];
}
