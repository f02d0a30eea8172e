/* Wake-up arrows, from the waker to the thread that it woke. */

import type { TrackId } from "../api";
import type { Scale } from "../viewport";
import type { IntervalCache } from "./intervals";
import type { Placed } from "./rows";
import type { Surface } from "./surface";

const HEAD = 6;

/* More than these would hide the bars, so only long waits and the current track keep theirs. */
const MAX_ARROWS = 150;
const LONG_WAIT_PIXELS = 20;

interface Arrow {
  x0: number;
  y0: number;
  x1: number;
  y1: number;
  isCurrent: boolean;
}

function draw(surface: Surface, arrows: Arrow[], colour: string, alpha: number): void {
  const shafts = new Path2D();
  const heads = new Path2D();

  for (const { x0, y0, x1, y1 } of arrows) {
    const angle = Math.atan2(y1 - y0, x1 - x0);

    shafts.moveTo(x0, y0);
    shafts.lineTo(x1, y1);
    heads.moveTo(x0 + 1.75, y0);
    heads.arc(x0, y0, 1.75, 0, 2 * Math.PI);
    heads.moveTo(x1, y1);
    for (const side of [-0.45, 0.45])
      heads.lineTo(x1 - HEAD * Math.cos(angle + side), y1 - HEAD * Math.sin(angle + side));
  }
  surface.context.globalAlpha = alpha;
  surface.stroke(colour, 1, shafts);
  surface.shape(colour, heads);
  surface.context.globalAlpha = 1;
}

/** Those between these rows. */
export function drawArrows(
  surface: Surface,
  scale: Scale,
  placed: Placed[],
  cache: IntervalCache,
  current: TrackId,
): void {
  const heights = new Map(
    placed.map(({ row, y }) => [row.track?.id ?? -1, y + row.headHeight / 2]),
  );
  const arrows: Arrow[] = [];

  for (const [id, y1] of heights)
    for (const [from, fromTime, , toTime] of cache.get(id)?.wakeups ?? []) {
      const y0 = heights.get(from);

      if (y0 === undefined || toTime < scale.range.begin || fromTime > scale.range.end) continue;
      arrows.push({
        x0: scale.x(fromTime),
        y0,
        x1: scale.x(toTime),
        y1: y1 - Math.sign(y1 - y0) * 7,
        isCurrent: from === current || id === current,
      });
    }
  const isFew = arrows.length <= MAX_ARROWS;
  const others = arrows.filter(
    (it) => !it.isCurrent && (isFew || it.x1 - it.x0 >= LONG_WAIT_PIXELS),
  );
  const own = arrows.filter((it) => it.isCurrent);
  draw(surface, others.slice(0, MAX_ARROWS), "ink", 0.45);
  draw(surface, own, "ink", 0.9);
}
