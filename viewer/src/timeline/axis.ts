/* The time axis, and the marks of the selection. */

import type { Link, Range } from "../api";
import { duration, seconds } from "../format";
import { clamp, length, type Scale, type Ticks } from "../viewport";
import type { Placed } from "./rows";
import type { Surface } from "./surface";

export const AXIS_HEIGHT = 26;
export const TICK_SPACING = 110;

/** Seconds since 1970 would crowd the axis, and their first digits are all the same. */
function tickLabel(origin: bigint, time: number, decimals: number): string {
  return seconds(origin, time, decimals).replace(/^\d{4,}(\d{4}\b)/, "…$1");
}

/** Writes the selection's length over its middle. Returns from where to where. */
function drawLength(surface: Surface, scale: Scale, selection: Range | null): [number, number] {
  if (!selection || !length(selection)) return [-Infinity, -Infinity];
  const left = Math.max(scale.x(selection.begin), 0);
  const right = Math.min(scale.x(selection.end), surface.width);
  const text = duration(length(selection));
  const pill = new Path2D();

  if (right < left) return [-Infinity, -Infinity];
  surface.setFont(11, 600);
  const width = surface.measure(text) + 14;
  const x = clamp((left + right - width) / 2, 0, surface.width - width);
  pill.roundRect(x, 3, width, AXIS_HEIGHT - 8, 9);
  surface.rectangle("accent", left, AXIS_HEIGHT - 3, right - left, 3);
  surface.shape("accent", pill);
  surface.text("paper", text, x + 7, AXIS_HEIGHT / 2 - 0.5);
  return [x, x + width];
}

export function drawAxis(
  surface: Surface,
  scale: Scale,
  ticks: Ticks,
  origin: bigint,
  selection: Range | null,
): void {
  surface.rectangle("rule", 0, AXIS_HEIGHT - 1, surface.width, 1);
  const [left, right] = drawLength(surface, scale, selection);

  surface.setFont(11);
  for (const time of ticks.times) {
    const x = scale.x(time);
    const label = tickLabel(origin, time, ticks.decimals);

    if (x < right && x + surface.measure(label) + 8 > left) continue;
    surface.rectangle("rule", x, 6, 1, AXIS_HEIGHT - 9);
    surface.text("muted", label, x + 5, AXIS_HEIGHT / 2);
  }
}

/** The range of the analyses, as a wash over all tracks. */
export function drawRange(surface: Surface, scale: Scale, range: Range): void {
  const left = scale.clippedX(range.begin);

  surface.rectangle("accent", left, 0, scale.clippedX(range.end) - left, surface.height, 0.08);
}

export function drawSelection(surface: Surface, scale: Scale, { begin, end }: Range): void {
  for (const time of [begin, end])
    surface.rectangle("accent", scale.clippedX(time) - 0.5, AXIS_HEIGHT, 1, surface.height, 0.8);
}

export function outlineSelection(
  surface: Surface,
  scale: Scale,
  at: Placed,
  selection: Link,
): void {
  const left = scale.clippedX(selection.begin);
  const outline = new Path2D();

  outline.roundRect(
    left - 1,
    at.y + 1,
    scale.clippedX(selection.end) - left + 2,
    at.row.height - 3,
    2,
  );
  surface.stroke("accent", 2, outline);
}
