/* Draws a row's lanes. */

import type { Lane, Summary } from "../api";
import { type Look, LOOKS, tint } from "../looks";
import type { Scale } from "../viewport";
import type { TrackData } from "./intervals";
import { captionOf, styleOf } from "./items";
import { type Band, bandOf, type Placed, type Row } from "./rows";
import type { Surface } from "./surface";

const FAINTEST = 0.35;
/* Bars this wide are parted from the next by a line, and may have a caption. */
const WIDE = 6;

function heightOf(look: Look, full: number): number {
  return look.shape === "thin" ? 2 : look.shape === "medium" ? full - 6 : full;
}

export function drawBar(
  surface: Surface,
  look: Look,
  left: number,
  right: number,
  band: Band,
): void {
  const height = heightOf(look, band.height);
  const top = band.top + (band.height - height) / 2;
  const isWide = right - left >= WIDE;
  const width = right - left - (isWide && look.shape !== "thin" ? 1 / surface.ratio : 0);

  surface.rectangle(look.colour, left, top, width, height);
  if (isWide && look.shape === "hatched") surface.hatch(left, top, width, height);
}

/** Many short intervals: the busier the stronger, but a delay among them keeps its full colour. */
function drawSummary(
  surface: Surface,
  lane: Lane,
  item: Summary,
  look: Look,
  left: number,
  right: number,
  band: Band,
): void {
  const busy = item[6] / 100;
  const isDelay = look.shape === "medium" || look.shape === "hatched";
  const isRest = look.shape === "thin";

  if (!isDelay && !isRest) {
    const alpha = FAINTEST + (1 - FAINTEST) * busy;

    surface.rectangle(look.colour, left, band.top, right - left, band.height, alpha);
    return;
  }
  drawBar(surface, look, left, right, band);
  if (lane.kind !== "state" || (isDelay && !busy)) return;
  const height = isRest ? band.height : Math.round(band.height * busy);
  const alpha = isRest ? FAINTEST + (1 - FAINTEST) * busy : 1;
  surface.rectangle("running", left, band.top + band.height - height, right - left, height, alpha);
}

function drawLane(
  surface: Surface,
  scale: Scale,
  row: Row,
  lane: Lane,
  names: string[],
  band: Band,
): void {
  const middle = band.top + band.height / 2;

  surface.setFont(band.height > 16 ? 11 : 10, lane.kind === "stolen" ? 600 : 450);
  for (const item of lane.items) {
    if (item[1] < scale.range.begin || item[0] > scale.range.end) continue;
    const left = scale.clippedX(item[0]);
    const right = scale.clippedX(item[1]);
    const style = styleOf(item);
    const name = names[item[3]] ?? "";
    const isThread = row.kind === "cpu" && style === "running";
    const look = isThread ? { colour: tint(name), words: name } : LOOKS[style];

    if (item.length !== 5) {
      drawSummary(surface, lane, item, look, left, right, band);
      continue;
    }
    drawBar(surface, look, left, right, band);
    if (right - left >= WIDE)
      surface.caption(look.colour, captionOf(row, style, name), left, right, middle);
  }
}

export function drawLanes(
  surface: Surface,
  scale: Scale,
  { row, y }: Placed,
  data: TrackData,
): void {
  const below = data.lanes.filter((lane) => lane.kind !== "stolen");
  const above = data.lanes.filter((lane) => lane.kind === "stolen");

  for (const lane of [...below, ...above]) {
    const band = bandOf(row, lane.kind, lane.depth);

    if (band)
      drawLane(surface, scale, row, lane, data.names, { top: y + band.top, height: band.height });
  }
}
