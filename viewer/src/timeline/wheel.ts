/* The wheel, as in Perfetto: with Ctrl or a pinch it zooms, and sideways or with Shift it pans. */

import type { Time } from "../api";
import type { App } from "../app";
import { clamp, length, shifted, zoomed } from "../viewport";

const LINE_PIXELS = 30;
const PIXELS_PER_DOUBLING = 200;

/** Unless `alwaysZoom` is set, a plain turn is left to the browser, which scrolls. */
export function turnWheel(app: App, event: WheelEvent, anchor: Time, alwaysZoom: boolean): void {
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : LINE_PIXELS;
  const { view } = app;
  const { deltaX, deltaY } = event;

  if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) {
    app.setView(shifted(view, ((deltaX || deltaY) * unit * length(view)) / innerWidth));
  } else if (alwaysZoom || event.ctrlKey || event.metaKey) {
    app.setView(zoomed(view, 2 ** clamp((deltaY * unit) / PIXELS_PER_DOUBLING, -2, 2), anchor));
  } else {
    return;
  }
  event.preventDefault();
}
