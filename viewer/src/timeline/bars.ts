/* Draws a row's lanes. */

import type { Lane, Summary } from "../api";
import { type Look, LOOKS, tint } from "../looks";
import type { Scale } from "../viewport";
import type { TrackData } from "./intervals";
import { captionsOf, type Item, styleOf } from "./items";
import { type Band, bandOf, type Placed } from "./rows";
import type { Surface } from "./surface";

const FAINT = 0.4;
const DELAY_HEIGHT = 6;
/* Bars this wide are parted from the next by a line. */
const WIDE = 6;

function isDelay(look: Look): boolean {
  return look.shape === "medium" || look.shape === "hatched";
}

function heightOf(look: Look, full: number): number {
  return look.shape === "thin" ? 2 : look.shape === "medium" ? full - 6 : full;
}

function drawBar(surface: Surface, look: Look, left: number, right: number, band: Band): void {
  const height = heightOf(look, band.height);
  const top = band.top + (band.height - height) / 2;
  const isWide = right - left >= WIDE;
  const width = right - left - (isWide && look.shape !== "thin" ? 1 / surface.ratio : 0);

  surface.rectangle(look.colour, left, top, width, height);
  if (isWide && look.shape === "hatched") surface.hatch(left, top, width, height);
}

/**
 * Many short intervals. The solid part rises with the share of the time spent running, or in any
 * interval. Above it is the colour of the longest, if that was a delay, and always enough to see.
 */
function drawSummary(
  surface: Surface,
  lane: Lane,
  item: Summary,
  look: Look,
  left: number,
  right: number,
  band: Band,
): void {
  const busyColour = lane.kind === "state" && look.shape ? "running" : look.colour;
  const solid = Math.min(
    Math.round((band.height * item[6]) / 100),
    band.height - (isDelay(look) ? DELAY_HEIGHT : 0),
  );
  const above = band.height - solid;

  if (isDelay(look)) surface.rectangle(look.colour, left, band.top, right - left, above);
  else if (above) surface.rectangle(busyColour, left, band.top, right - left, above, FAINT);
  if (solid) surface.rectangle(busyColour, left, band.top + above, right - left, solid);
}

/** The widest stretch of a bar that none of `covers` hides. */
function clearPart(scale: Scale, left: number, right: number, covers: Item[]): [number, number] {
  let widest: [number, number] = [left, left];
  let from = left;
  const clearUpTo = (x: number): void => {
    if (x - from > widest[1] - widest[0]) widest = [from, x];
  };

  for (const [begin, end] of covers) {
    if (scale.x(begin) >= right) break;
    clearUpTo(scale.x(begin));
    from = Math.max(from, scale.x(end));
  }
  clearUpTo(right);
  return widest;
}

function drawLane(surface: Surface, scale: Scale, at: Placed, data: TrackData, lane: Lane): void {
  const { row } = at;
  const inRow = bandOf(row, lane.kind, lane.depth);

  if (!inRow) return;
  const band = { top: at.y + inRow.top, height: inRow.height };
  const stolen = lane.kind === "state" ? data.lanes.find(({ kind }) => kind === "stolen") : null;

  // Delays come last, since one that is narrower than a pixel shares it with the next bar.
  const others = lane.items.filter((item) => !isDelay(LOOKS[styleOf(item)]));
  const delays = lane.items.filter((item) => isDelay(LOOKS[styleOf(item)]));

  surface.setFont(band.height > 16 ? 11 : 10);
  for (const item of [...others, ...delays]) {
    if (item[1] < scale.range.begin || item[0] > scale.range.end) continue;
    const left = scale.clippedX(item[0]);
    const right = scale.clippedX(item[1]);
    const style = styleOf(item);
    const isThread = row.kind === "cpu" && style === "running";
    const look = isThread ? tint(item[4]) : LOOKS[style];

    if (item.length !== 5) {
      drawSummary(surface, lane, item, look, left, right, band);
      continue;
    }
    drawBar(surface, look, left, right, band);
    if (right - left < 4 * WIDE) continue;
    const captions = captionsOf(row, style, data.names[item[3]] ?? "");
    const [from, to] = clearPart(scale, left, right, stolen?.items ?? []);
    surface.caption(look.colour, captions, from, to, band.top + band.height / 2);
  }
}

export function drawLanes(surface: Surface, scale: Scale, at: Placed, data: TrackData): void {
  for (const lane of data.lanes)
    if (lane.kind !== "stolen") drawLane(surface, scale, at, data, lane);
  for (const lane of data.lanes)
    if (lane.kind === "stolen") drawLane(surface, scale, at, data, lane);
}
