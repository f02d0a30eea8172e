/* The critical path: a row of its causes, and a line through the tracks that it visits. */

import type { Cause, Link, Range, Time, TrackId, Why } from "../api";
import { duration } from "../format";
import { CAUSE_LOOKS } from "../looks";
import { length, type Scale } from "../viewport";
import { type Band, type Placed, statesBand } from "./rows";
import type { Surface } from "./surface";

/* A dashed outline around less would be a smudge. */
const NARROWEST_HOLD = 8;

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
  const top = at.y + 5;
  const height = at.row.height - 11;

  surface.setFont(12, 600);
  for (const { begin, end, cause } of segments) {
    const { colour, shape } = CAUSE_LOOKS[cause.state];
    const left = scale.clippedX(begin);
    const right = scale.clippedX(end);

    if (right < 0 || left > surface.width) continue;
    const captions = [
      `${cause.who} ${cause.what}, ${duration(end - begin)}`,
      cause.what,
      cause.state,
      "",
    ];
    surface.rectangle(colour, left, top, right - left, height);
    if (shape === "hatched") surface.hatch(left, top, right - left, height);
    if (left < right - 60) surface.rectangle("paper", left, top, 1, height);
    surface.caption(colour, captions, left, right, top + height / 2);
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

/** Fades the states of a row that the path does not touch, and all that lies before or after it. */
function veil(
  surface: Surface,
  scale: Scale,
  { row, y }: Placed,
  touched: Link[],
  whole: Range,
): void {
  const fade = (left: number, right: number, top: number, bottom: number): void => {
    if (right - left >= 1)
      surface.rectangle("paper", left, y + top, right - left, bottom - top, 0.62);
  };
  const lanes = row.headHeight - 2;
  let x = 0;

  for (const { begin, end, track } of touched) {
    if (track !== row.track?.id) continue;
    fade(x, scale.clippedX(begin), 0, lanes);
    x = Math.max(x, scale.clippedX(end));
  }
  fade(x, surface.width, 0, lanes);
  fade(0, scale.clippedX(whole.begin), lanes, row.height - 1);
  fade(scale.clippedX(whole.end), surface.width, lanes, row.height - 1);
}

function outline(into: Path2D, scale: Scale, { begin, end }: Range, band: Band): void {
  const left = scale.clippedX(begin);

  into.rect(left, band.top, scale.clippedX(end) - left, band.height);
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
  const whole = { begin: path[0]?.begin ?? 0, end: path.at(-1)?.end ?? 0 };
  const bands = new Map<TrackId, Band>();
  const line = new Path2D();
  const holders = new Path2D();

  for (const at of placed) {
    const { top, height } = statesBand(at.row);

    if (!at.row.track) continue;
    bands.set(at.row.track.id, { top: at.y + top - 0.5, height: height + 1 });
    if (at.row.section === "path") veil(surface, scale, at, touched, whole);
  }
  path.forEach((visit, i) => {
    const band = bands.get(visit.track);
    const before = bands.get(path[i - 1]?.track ?? 0);

    if (band) outline(line, scale, visit, band);
    if (!band || !before) return;
    line.moveTo(scale.clippedX(visit.begin), before.top);
    line.lineTo(scale.clippedX(visit.begin), band.top);
  });
  for (const visit of held) {
    const band = bands.get(visit.track);

    if (band && length(visit) >= NARROWEST_HOLD * scale.nsPerPixel)
      outline(holders, scale, visit, band);
  }
  surface.stroke("ink", 1.5, holders, [4, 3]);
  surface.stroke("ink", 1.5, line);
}
