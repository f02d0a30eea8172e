/* Numbers for people, spelt as the command spells them. */

import type { Duration, Time } from "./api";

const SECOND = 1_000_000_000n;
const grouped = new Intl.NumberFormat("en-US");

function scaled(value: number, base: number, units: string[]): string {
  let unit = 0;

  for (; Math.abs(value) >= 999.5 && unit < units.length - 1; unit++) value /= base;
  const size = Math.abs(value);
  const decimals = !unit || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${units[unit] ?? ""}`;
}

export function duration(ns: Duration): string {
  return scaled(ns, 1000, ["ns", "us", "ms", "s"]);
}

export function bytes(size: number): string {
  return scaled(size, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

export function count(n: number): string {
  return grouped.format(n);
}

export function plural(n: number, noun: string): string {
  return `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
}

export function percent(share: number): string {
  return `${(share * 100).toFixed(1)}%`;
}

/** Seconds on the timeline, as --begin takes them. */
export function seconds(origin: bigint, time: Time, decimals = 9): string {
  const ns = origin + BigInt(Math.round(time));
  const size = ns < 0n ? -ns : ns;
  const fraction = String(size % SECOND)
    .padStart(9, "0")
    .slice(0, decimals);

  return `${ns < 0n ? "-" : ""}${String(size / SECOND)}${fraction && "."}${fraction}`;
}
