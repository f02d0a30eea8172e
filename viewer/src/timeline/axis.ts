/* The time axis, and the marks of the selection. */

import type { Link, Range } from "../api";
import { duration, seconds } from "../format";
import { clamp, length, type Scale, type Ticks } from "../viewport";
import type { Placed } from "./rows";
import type { Surface } from "./surface";

export const AXIS_HEIGHT = 26;
export const TICK_SPACING = 110;

/** Seconds since 1970 would crowd the axis, and their first digits are all the same. */
export function tickLabel(origin: bigint, time: number, decimals: number): string {
  return seconds(origin, time, decimals).replace(/^\d{4,}(\d{4}\b)/, "…$1");
}

export function drawAxis(surface: Surface, scale: Scale, ticks: Ticks, origin: bigint): void {
  surface.rectangle("rule", 0, AXIS_HEIGHT - 1, surface.width, 1);
  surface.setFont(11);
  for (const time of ticks.times) {
    const x = scale.x(time);

    surface.rectangle("rule", x, 6, 1, AXIS_HEIGHT - 6);
    surface.text("muted", tickLabel(origin, time, ticks.decimals), x + 5, AXIS_HEIGHT / 2);
  }
}

/** The range of the analyses, as a wash over all tracks. */
export function drawRange(surface: Surface, scale: Scale, range: Range): void {
  const left = scale.clippedX(range.begin);

  surface.rectangle("accent", left, 0, scale.clippedX(range.end) - left, surface.height, 0.08);
}

function drawLength(surface: Surface, left: number, right: number, text: string): void {
  surface.setFont(11, 600);
  const width = surface.measure(text) + 14;
  const middle = (Math.max(left, 0) + Math.min(right, surface.width)) / 2;
  const x = clamp(middle - width / 2, 0, surface.width - width);
  const pill = new Path2D();

  pill.roundRect(x, 4, width, AXIS_HEIGHT - 8, 9);
  surface.rectangle("paper", x - 5, 0, width + 10, AXIS_HEIGHT - 3);
  surface.shape("accent", pill);
  surface.text("paper", text, x + 7, AXIS_HEIGHT / 2 + 0.5);
}

export function drawSelection(surface: Surface, scale: Scale, selection: Range): void {
  const left = scale.clippedX(selection.begin);
  const right = scale.clippedX(selection.end);

  if (right < 0 || left > surface.width) return;
  for (const x of [left, right]) surface.rectangle("accent", x - 0.5, 0, 1, surface.height, 0.8);
  if (!length(selection)) return;
  surface.rectangle("accent", left, AXIS_HEIGHT - 3, right - left, 3);
  drawLength(surface, left, right, duration(length(selection)));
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
