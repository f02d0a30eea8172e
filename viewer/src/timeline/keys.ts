/* Moving among tracks and bars without a pointer. */

import { toggleFold } from "../actions";
import type { App } from "../app";
import { clamp } from "../viewport";
import { rangeOf } from "./items";
import type { Row } from "./rows";
import type { Timeline } from "./timeline";

const STEPS = new Map([
  ["ArrowUp", -1],
  ["ArrowDown", 1],
  ["PageUp", -15],
  ["PageDown", 15],
  ["Home", -Infinity],
  ["End", Infinity],
]);

/** Selects the current track's previous or next bar, among those in view. */
export function stepAlongTrack(app: App, timeline: Timeline, direction: 1 | -1): void {
  const { selection, track } = app.state;
  const lane = timeline.cache.get(track)?.lanes.find(({ kind }) => kind === "state");
  const bars = lane?.items.map(rangeOf) ?? [];
  const from = selection?.begin ?? -direction * Infinity;

  if (direction < 0) bars.reverse();
  const bar = bars.find(({ begin }) => (begin - from) * direction > 0);
  if (bar) app.update({ selection: { ...bar, track }, event: "" }, "gesture");
}

export function mountTrackKeys(app: App, timeline: Timeline): void {
  /* A track can have several rows, so its id does not say where to go on from. */
  let last: Row | undefined;

  timeline.scroller.addEventListener("keydown", (event) => {
    const { scrolled } = timeline.layout;
    const rows = scrolled.list.filter((row) => row.track);
    const own = rows.filter((row) => row.track?.id === app.state.track);
    const row = own.find(({ section }) => section === last?.section) ?? own[0];
    const step = STEPS.get(event.key);

    if (event.altKey) return;
    if (step) {
      last = rows[clamp((row ? rows.indexOf(row) : -1) + step, 0, rows.length - 1)];
      if (!last?.track) return;
      app.update({ track: last.track.id }, "detail");
      timeline.scrollToRow(last);
    } else if (event.key === "ArrowLeft" || event.key === "ArrowRight") {
      if (row?.folded === (event.key === "ArrowRight")) toggleFold(app, app.state.track);
    } else {
      return;
    }
    event.preventDefault();
  });
}
