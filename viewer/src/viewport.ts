/* The arithmetic of the time axis. */

import type { Range, Time } from "./api";

const SHORTEST_NS = 20;

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}

export function length(range: Range): number {
  return range.end - range.begin;
}

export function between(a: Time, b: Time): Range {
  return { begin: Math.round(Math.min(a, b)), end: Math.round(Math.max(a, b)) };
}

export function contains(range: Range, time: Time): boolean {
  return time >= range.begin && time <= range.end;
}

/** Moves it inside `bounds`, keeping its length if that fits. */
export function confined(range: Range, bounds: Range): Range {
  const size = Math.round(Math.max(SHORTEST_NS, Math.min(length(range), length(bounds))));
  const begin = Math.round(clamp(range.begin, bounds.begin, bounds.end - size));

  return { begin, end: begin + size };
}

/** `anchor` stays where it is on the screen. A factor below 1 zooms in. */
export function zoomed(range: Range, factor: number, anchor: Time): Range {
  const allowed = Math.max(factor, SHORTEST_NS / length(range));

  return {
    begin: anchor - (anchor - range.begin) * allowed,
    end: anchor + (range.end - anchor) * allowed,
  };
}

export function shifted(range: Range, by: number): Range {
  return { begin: range.begin + by, end: range.end + by };
}

export function centred(range: Range, time: Time): Range {
  return shifted(range, time - (range.begin + range.end) / 2);
}

/** With room on either side, to show what led to it and what followed. */
export function framed(range: Range): Range {
  const margin = length(range) * 0.15;

  return { begin: range.begin - margin, end: range.end + margin };
}

/** A range laid across a width, in CSS pixels. */
export class Scale {
  readonly nsPerPixel: number;

  constructor(
    readonly range: Range,
    readonly width: number,
  ) {
    this.nsPerPixel = length(range) / Math.max(width, 1);
  }

  x(time: Time): number {
    return (time - this.range.begin) / this.nsPerPixel;
  }

  /** Kept just outside the canvas, which draws huge coordinates badly. */
  clippedX(time: Time): number {
    return clamp(this.x(time), -4, this.width + 4);
  }

  time(x: number): Time {
    return this.range.begin + x * this.nsPerPixel;
  }
}

export interface Ticks {
  times: Time[];
  /** Of a second, to tell them apart. */
  decimals: number;
}

/** Round times of the timeline itself, `spacing` pixels apart or more. */
export function ticks(scale: Scale, origin: bigint, spacing: number): Ticks {
  const least = Math.max(1, scale.nsPerPixel * spacing);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
  const phase = Number(origin % BigInt(step));
  const first = Math.ceil((scale.range.begin + phase) / step) * step - phase;
  const count = Math.floor((scale.range.end - first) / step) + 1;

  return {
    times: Array.from({ length: count }, (_, i) => first + i * step),
    decimals: clamp(9 - Math.floor(Math.log10(step)), 0, 9),
  };
}
