/* The critical path: a row of its causes, and a line through the tracks that it visits. */

import type { Cause, Link, Time, Why } from "../api";
import { duration } from "../format";
import { CAUSE_LOOKS } from "../looks";
import type { Scale } from "../viewport";
import { drawBar } from "./bars";
import type { Placed } from "./rows";
import type { Surface } from "./surface";

const TOP = 2;
const HEIGHT = 20;

export interface Segment extends Link {
  cause: Cause;
}

export function segmentsOf(why: Why): Segment[] {
  return why.segments.flatMap(([begin, end, index]) => {
    const cause = why.causes[index];

    return cause ? [{ begin, end, track: cause.track, cause }] : [];
  });
}

export function segmentAt(why: Why, time: Time): Segment | undefined {
  return segmentsOf(why).find(({ begin, end }) => begin <= time && time < end);
}

export function drawCauses(surface: Surface, scale: Scale, at: Placed, segments: Segment[]): void {
  const band = { top: at.y + 4, height: at.row.height - 9 };

  surface.setFont(12, 600);
  for (const { begin, end, cause } of segments) {
    const look = CAUSE_LOOKS[cause.state];
    const left = scale.clippedX(begin);
    const right = scale.clippedX(end);
    const full = `${cause.who} ${cause.what}, ${duration(end - begin)}`;

    if (right < 0 || left > surface.width) continue;
    drawBar(surface, look, left, right, band);
    const text = right - left > 100 && surface.measure(full) < right - left - 8 ? full : cause.what;
    surface.caption(look.colour, text, left, right, band.top + band.height / 2);
  }
}

/** Joins neighbours on one track. */
function visits(links: Link[]): Link[] {
  const joined: Link[] = [];

  for (const { begin, end, track } of links) {
    const last = joined.at(-1);

    if (last?.track === track && last.end === begin) last.end = end;
    else joined.push({ begin, end, track });
  }
  return joined;
}

/** Fades the parts of a row that the path does not touch. */
function veil(surface: Surface, scale: Scale, { row, y }: Placed, touched: Link[]): void {
  let x = 0;
  const fadeUpTo = (right: number): void => {
    if (right - x >= 1) surface.rectangle("paper", x, y, right - x, TOP + HEIGHT, 0.62);
  };

  for (const { begin, end, track } of touched) {
    if (track !== row.track?.id) continue;
    fadeUpTo(scale.clippedX(begin));
    x = Math.max(x, scale.clippedX(end));
  }
  fadeUpTo(surface.width);
}

export function drawPath(
  surface: Surface,
  scale: Scale,
  placed: Placed[],
  segments: Segment[],
): void {
  const path = visits(segments);
  const held = visits(segments.map((segment) => ({ ...segment, track: segment.cause.holder })));
  const touched = [...path, ...held].sort((a, b) => a.begin - b.begin);
  const tops = new Map(placed.map(({ row, y }) => [row.track?.id ?? -1, y + TOP]));
  const line = new Path2D();
  const holders = new Path2D();
  const box = (into: Path2D, { begin, end, track }: Link): number | undefined => {
    const top = tops.get(track);
    const left = scale.clippedX(begin);

    if (top !== undefined) into.rect(left, top, scale.clippedX(end) - left, HEIGHT);
    return top;
  };

  for (const at of placed)
    if (at.row.section === "path" && at.row.track) veil(surface, scale, at, touched);
  let previous: number | undefined;
  for (const visit of path) {
    const top = box(line, visit);

    if (top !== undefined && previous !== undefined) {
      line.moveTo(scale.clippedX(visit.begin), Math.min(top, previous) + HEIGHT);
      line.lineTo(scale.clippedX(visit.begin), Math.max(top, previous));
    }
    previous = top;
  }
  for (const visit of held) box(holders, visit);
  surface.stroke("danger", 2, holders, [5, 3]);
  surface.stroke("ink", 1.5, line);
}
