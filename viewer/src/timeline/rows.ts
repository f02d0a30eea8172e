/* Which rows the timeline has, and where they and their lanes lie. */

import { isFolded } from "../actions";
import type { LaneKind, Track, TrackId, Why } from "../api";
import type { App } from "../app";
import { duration, plural } from "../format";
import { hasBars } from "../tree";
import { length } from "../viewport";

const ROW_HEIGHT = 24;
const PATH_HEIGHT = 38;
/* A trace with few tracks has taller ones. */
const FEW_TRACKS = 14;
const TALL_ROW_HEIGHT = 36;
const LANE_HEIGHT = 15;
const MAX_PATH_TRACKS = 8;

/** A track may have a row in each. */
export type Section = "pins" | "path" | "tree";

export interface Row {
  section: Section;
  kind: Track["kind"] | "path";
  /** Null in the row of the critical path itself. */
  track: Track | null;
  name: string;
  detail: string;
  level: number;
  /** Null if there is nothing to fold. */
  folded: boolean | null;
  top: number;
  height: number;
  /** Of the part with the name and the states, above any other lanes. */
  headHeight: number;
}

/** A row on the canvas. */
export interface Placed {
  row: Row;
  y: number;
}

export interface Band {
  top: number;
  height: number;
}

function lowerLanes(track: Track): LaneKind[] {
  return track.lanes?.filter((lane) => lane !== "stolen") ?? [];
}

export function statesBand(row: Row): Band {
  return { top: 3, height: row.headHeight - 6 };
}

/** Where a lane lies in its row; null if it is folded away. Stolen time covers the state. */
export function bandOf(row: Row, kind: LaneKind, depth: number): Band | null {
  if (kind === "state" || kind === "stolen") return statesBand(row);
  const lanes = row.track ? lowerLanes(row.track) : [];
  const index = kind === "span" ? lanes.length + depth : lanes.indexOf(kind);
  const top = row.headHeight - 2 + index * LANE_HEIGHT;

  return index >= 0 && top + LANE_HEIGHT <= row.height ? { top, height: LANE_HEIGHT - 1 } : null;
}

export function matches(track: Track, find: string): boolean {
  const text = find.trim().toLowerCase();

  return track.name.toLowerCase().includes(text) || String(track.tid ?? track.pid) === text;
}

/** Rows, one below the other. */
export class Rows {
  readonly list: Row[] = [];
  height = 0;

  add(row: Omit<Row, "top">): void {
    this.list.push({ ...row, top: this.height });
    this.height += row.height;
  }

  /** The index of the row at that height. */
  indexAt(y: number): number {
    let low = 0;

    for (let high = this.list.length - 1; low < high;) {
      const middle = (low + high + 1) >> 1;

      if ((this.list[middle]?.top ?? 0) <= y) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  between(top: number, bottom: number): Row[] {
    return this.list.slice(this.indexAt(top), this.indexAt(bottom - 1) + 1);
  }
}

function detailOf(app: App, track: Track, section: Section): string {
  const { tree } = app;
  const id = track.kind === "thread" ? track.tid : track.kind === "process" ? track.pid : undefined;
  const threads =
    track.kind === "process" && `· ${plural(tree.children(track.id).length, "thread")}`;

  // A vCPU of Xen's has no thread but itself.
  const repeats = track.kind === "vcpu" && track.detail?.startsWith(`${track.name} on `);

  return [id, threads, !repeats && track.detail, section !== "tree" && tree.whereabouts(track.id)]
    .filter(Boolean)
    .join(" ");
}

function addTrack(app: App, rows: Rows, track: Track, section: Section, level: number): boolean {
  const spans = track.depth ?? 0;
  const isLeaf = hasBars(track);
  const canFold = isLeaf ? spans > 1 : !app.state.find;
  const folded = canFold && isFolded(app.state, track);
  const lanes = isLeaf ? lowerLanes(track).length + (folded ? 1 : spans) : 0;
  const headHeight = isLeaf && app.tree.all.length <= FEW_TRACKS ? TALL_ROW_HEIGHT : ROW_HEIGHT;

  rows.add({
    section,
    kind: track.kind,
    track,
    name: track.name,
    detail: detailOf(app, track, section),
    level,
    folded: canFold ? folded : null,
    height: headHeight + lanes * LANE_HEIGHT,
    headHeight,
  });
  return folded;
}

function addTree(app: App, rows: Rows, parent: TrackId, level: number, find: string): void {
  const { tree } = app;
  const isFound = (track: Track): boolean =>
    matches(track, find) || tree.children(track.id).some(isFound);

  for (const track of tree.children(parent)) {
    if (find && !isFound(track)) continue;
    const inner = find && matches(track, find) ? "" : find;
    // A heading over a single thread would only double the rows.
    const isBare = track.kind === "process" && tree.children(track.id).length === 1;

    if (isBare) addTree(app, rows, track.id, level, inner);
    else if (!addTrack(app, rows, track, "tree", level))
      addTree(app, rows, track.id, level + 1, inner);
  }
}

/** Who was asked about, then who is on the path, then who held a CPU for a noticeable part of it. */
function tracksOnPath(subject: TrackId, why: Why): TrackId[] {
  const weighty = why.causes.filter((cause) => cause.share >= 0.02);
  const ids = new Set([
    subject,
    ...weighty.map((cause) => cause.track),
    ...weighty.map((cause) => cause.holder),
    ...why.causes.map((cause) => cause.track),
  ]);

  return [...ids].filter(Boolean).slice(0, MAX_PATH_TRACKS);
}

function addCopies(app: App, rows: Rows, ids: TrackId[], section: Section, level: number): void {
  for (const id of ids) {
    const track = app.tree.get(id);

    if (track && hasBars(track)) addTrack(app, rows, track, section, level);
  }
}

/** The path's tracks may lie thousands of rows apart, so they are repeated together. */
function addPath(app: App, rows: Rows): void {
  if (!app.path || app.state.find) return;
  const { question, answer } = app.path;

  rows.add({
    section: "path",
    kind: "path",
    track: null,
    name: "Critical path",
    detail: duration(length(answer)),
    level: 0,
    folded: null,
    height: PATH_HEIGHT,
    headHeight: PATH_HEIGHT,
  });
  addCopies(app, rows, tracksOnPath(question.track, answer), "path", 1);
}

export interface Layout {
  fixed: Rows;
  scrolled: Rows;
}

/** Pinned rows stay in sight, unless they need more than `room`; then they head the list. */
export function layOut(app: App, room: number): Layout {
  const pins = new Rows();

  addCopies(app, pins, app.state.pins, "pins", 0);
  const [fixed, scrolled] = pins.height <= room ? [pins, new Rows()] : [new Rows(), pins];
  addPath(app, scrolled);
  addTree(app, scrolled, 0, 0, app.state.find);
  return { fixed, scrolled };
}
