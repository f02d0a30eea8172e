/*
 * The intervals of the tracks in sight. A track keeps its last answer, which is drawn at the new
 * scale until the next comes. One request is in flight at a time, so answers cannot overtake each
 * other, and views that were only passed through are never asked for.
 */

import type { Intervals, Lane, Range, TrackId, Wakeup } from "../api";
import type { App } from "../app";
import { Latest } from "../client";
import { hideFailure, showFailure } from "../failure";
import { retry } from "../poll";

const MAX_PIXELS = 8192;
const MAX_TRACKS = 256;
const MAX_KEPT = 300;

export interface TrackData {
  /** What was asked. */
  key: string;
  range: Range;
  lanes: Lane[];
  names: string[];
  /** Those that end here. */
  wakeups: Wakeup[];
}

export class IntervalCache {
  private readonly byTrack = new Map<TrackId, TrackData>();
  private readonly request = new Latest("intervals");
  private failedKey = "";

  constructor(
    private readonly app: App,
    private readonly arrived: () => void,
  ) {}

  get(id: TrackId): TrackData | undefined {
    return this.byTrack.get(id);
  }

  /** Asks for what is missing or out of date. Returns whether anything is. */
  want(ids: TrackId[], view: Range, width: number): boolean {
    const { app } = this;
    const pixels = Math.min(Math.round(width), MAX_PIXELS);
    // An interval is only stored once it ends, so any range may gain some as the index grows.
    const growth = [app.status.events, app.status.indexing];
    const key = [view.begin, view.end, pixels, ...growth, app.attempt].join();
    const missing = [...new Set(ids)].filter((id) => this.get(id)?.key !== key);

    if (!missing.length || key === this.failedKey) return false;
    if (this.request.busy) return true;
    const tracks = missing.slice(0, MAX_TRACKS);
    this.request.ask(
      { begin: view.begin, end: view.end, pixels, tracks },
      {
        answer: (answer) => {
          if (this.failedKey) hideFailure();
          this.failedKey = "";
          this.store(key, tracks, { ...answer, ...view });
          this.arrived();
        },
        failure: (error) => {
          this.failedKey = key;
          showFailure(error, () => retry(app));
          this.arrived();
        },
      },
    );
    return true;
  }

  private store(
    key: string,
    ids: TrackId[],
    { begin, end, tracks, names, wakeups }: Intervals,
  ): void {
    for (const id of ids) {
      this.byTrack.delete(id);
      this.byTrack.set(id, {
        key,
        range: { begin, end },
        names,
        lanes: tracks.find((track) => track.id === id)?.lanes ?? [],
        wakeups: wakeups.filter(([, , to]) => to === id),
      });
    }
    // A Map keeps its order, so these are the oldest.
    for (const id of this.byTrack.keys()) {
      if (this.byTrack.size <= MAX_KEPT) break;
      this.byTrack.delete(id);
    }
  }
}
