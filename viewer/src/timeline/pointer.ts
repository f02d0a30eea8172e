/* The pointer on the tracks: hover, click, drag and wheel. */

import { fitSelection, selectRange } from "../actions";
import type { Link } from "../api";
import type { App } from "../app";
import { type Drag, onDrag } from "../dom";
import { duration } from "../format";
import { hideTooltip, showTooltip } from "../tooltip";
import { hasBars } from "../tree";
import { between, clamp, length, shifted } from "../viewport";
import { AXIS_HEIGHT } from "./axis";
import { describeItem, itemAt, rangeOf } from "./items";
import { segmentAt } from "./path";
import type { Timeline } from "./timeline";
import { turnWheel } from "./wheel";

const SLACK_PIXELS = 3;

interface Hit {
  link: Link;
  lines: string[];
}

function hitTest(app: App, timeline: Timeline, { offsetX: x, offsetY: y }: MouseEvent): Hit | null {
  const { scale } = timeline;
  const time = scale.time(x);
  const at = timeline.rowAt(y);
  const segment = at?.row.kind === "path" && app.path && segmentAt(app.path.answer, time);

  if (segment) {
    const { begin, end, track, cause } = segment;
    const when = `${duration(length(segment))} from ${app.seconds(begin)}`;

    return { link: { begin, end, track }, lines: [cause.who, cause.what, when] };
  }
  const track = at?.row.track;
  const data = track && timeline.cache.get(track.id);
  const item = data && itemAt(at.row, data, y - at.y, time, SLACK_PIXELS * scale.nsPerPixel);

  if (!item) return null;
  return {
    link: { ...rangeOf(item), track: track.id },
    lines: describeItem(app, at.row, data, item),
  };
}

function panning(app: App, timeline: Timeline, down: PointerEvent): Drag {
  const { range, nsPerPixel } = timeline.scale;

  return {
    move: (event) => app.setView(shifted(range, (down.clientX - event.clientX) * nsPerPixel)),
  };
}

function selecting(app: App, timeline: Timeline, down: PointerEvent): Drag {
  const { scale } = timeline;
  const start = scale.time(down.offsetX);
  const under = timeline.rowAt(down.offsetY)?.row.track;
  const track = under && hasBars(under) ? under.id : 0;
  const hit = hitTest(app, timeline, down);

  // What is being pointed at must hold still.
  if (app.following) app.toggleFollowing();
  return {
    move(event) {
      timeline.dragged = {
        ...between(start, scale.time(clamp(event.offsetX, 0, scale.width))),
        track,
      };
      timeline.redraw();
    },
    end() {
      const { dragged } = timeline;

      timeline.dragged = null;
      timeline.redraw();
      if (dragged) selectRange(app, dragged);
    },
    click() {
      const selection = hit?.link ?? { ...between(start, start), track };
      const tab = app.state.tab === "findings" ? "events" : app.state.tab;

      app.update({ selection, track: selection.track, event: "", tab });
    },
  };
}

export function mountPointer(app: App, timeline: Timeline): void {
  const { canvas } = timeline.surface;

  onDrag(canvas, (down) => (down.shiftKey ? panning : selecting)(app, timeline, down));
  canvas.addEventListener("dblclick", () => fitSelection(app));
  canvas.addEventListener("pointermove", (event) => {
    const hit = event.buttons ? null : hitTest(app, timeline, event);

    timeline.pointerX = event.offsetX;
    canvas.style.cursor = hit ? "pointer" : "";
    if (hit) showTooltip(event, hit.lines);
    else hideTooltip();
  });
  canvas.addEventListener("pointerleave", () => {
    timeline.pointerX = null;
    hideTooltip();
  });
  canvas.addEventListener(
    "wheel",
    (event) => {
      turnWheel(app, event, timeline.scale.time(event.offsetX), event.offsetY < AXIS_HEIGHT);
    },
    { passive: false },
  );
  app.watch(() => [app.state.view, app.state.top], hideTooltip);
}
