/* All that the user has chosen, and its spelling in the URL's fragment. */

import { ANALYSES, type Link, type Range, type TrackId } from "./api";

export const TABS = ["findings", "events", "analyses", "flame", "why"] as const;
export type Tab = (typeof TABS)[number];
export type AnalysisName = (typeof ANALYSES)[number];

/** `filter` and `search` are the event list's. `only` filters the analyses and the flame graph. */
export const TEXTS = [
  "find",
  "event",
  "filter",
  "search",
  "only",
  "by",
  "threshold",
  "span",
  "match",
  "syscall",
  "field",
] as const;
export type TextKey = (typeof TEXTS)[number];

export interface State extends Record<TextKey, string> {
  /** Null shows the whole trace, or follows a live one. */
  view: Range | null;
  /** What the analyses and the flame graph cover. Null is the whole trace. */
  range: Range | null;
  /** A bar, an event's instant or a range. Its track may be 0. */
  selection: Link | null;
  why: Link | null;
  /** The track that the keys act on. */
  track: TrackId;
  /** The track at the top of the scrolled list. */
  top: TrackId;
  pins: TrackId[];
  /** Processes are folded by default. */
  compact: boolean;
  /** The tracks that are not folded as by default. */
  toggled: TrackId[];
  /** The event list has only the events of `track`. */
  own: boolean;
  tab: Tab;
  /** Null is the first that suits the trace. */
  analysis: AnalysisName | null;
}

function integers(text: string | null): number[] {
  const list = text ? text.split(",").map(Number) : [];

  return list.every(Number.isSafeInteger) ? list : [];
}

function parseLink(text: string | null): Link | null {
  const [begin, end, track = 0] = integers(text);

  return begin === undefined || end === undefined || end < begin ? null : { begin, end, track };
}

function parseRange(text: string | null): Range | null {
  const link = parseLink(text);

  return link && link.end > link.begin ? { begin: link.begin, end: link.end } : null;
}

/** What is absent or malformed takes its default. */
export function parseState(fragment: string): State {
  const query = new URLSearchParams(fragment.replace(/^#/, ""));
  const texts = Object.fromEntries(TEXTS.map((key) => [key, query.get(key) ?? ""]));

  return {
    ...(texts as Record<TextKey, string>),
    view: parseRange(query.get("view")),
    range: parseRange(query.get("range")),
    selection: parseLink(query.get("selection")),
    why: parseLink(query.get("why")),
    track: integers(query.get("track"))[0] ?? 0,
    top: integers(query.get("top"))[0] ?? 0,
    pins: [...new Set(integers(query.get("pins")))],
    compact: query.has("compact"),
    toggled: integers(query.get("toggled")),
    own: query.has("own"),
    tab: TABS.find((tab) => tab === query.get("tab")) ?? "findings",
    analysis: ANALYSES.find((name) => name === query.get("analysis")) ?? null,
  };
}

function spell(value: State[keyof State]): string {
  if (!value) return "";
  if (typeof value !== "object") return encodeURIComponent(value === true ? 1 : value);
  if (Array.isArray(value)) return value.join();
  return [value.begin, value.end, ...("track" in value ? [value.track] : [])].join();
}

export function formatState(state: State): string {
  const parts = (Object.keys(state) as (keyof State)[])
    .map((key) => [key, spell(state[key])])
    .filter(([, value]) => value);

  return `#${parts.map((part) => part.join("=")).join("&")}`;
}
