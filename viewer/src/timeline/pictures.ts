/*
 * A busy row has thousands of bars. It is drawn once for each answer, and that picture is pasted
 * while the list scrolls, or stretched while the answer for a new zoom is on its way.
 */

import { Scale } from "../viewport";
import { drawLanes } from "./bars";
import type { TrackData } from "./intervals";
import { labelId } from "./labels";
import type { Placed } from "./rows";
import { Surface } from "./surface";

/* Fewer are quicker to draw than to paste, and their captions are better not stretched. */
const BUSY_ITEMS = 200;

interface Picture {
  surface: Surface;
  data: TrackData | null;
  isUsed: boolean;
}

export class Pictures {
  private readonly byRow = new Map<string, Picture>();

  draw(onto: Surface, scale: Scale, at: Placed, data: TrackData): void {
    if (data.lanes.reduce((sum, lane) => sum + lane.items.length, 0) < BUSY_ITEMS) {
      drawLanes(onto, scale, at, data);
      return;
    }
    const { row } = at;
    const picture = this.byRow.get(labelId(row)) ?? {
      surface: new Surface(),
      data: null,
      isUsed: true,
    };
    const { surface } = picture;
    const fits =
      surface.width === onto.width && surface.height === row.height && surface.ratio === onto.ratio;

    if (picture.data !== data || !fits || !surface.palette.isCurrent) {
      Object.assign(surface, { width: onto.width, height: row.height, palette: onto.palette });
      surface.clear();
      drawLanes(surface, new Scale(data.range, onto.width), { row, y: 0 }, data);
    }
    this.byRow.set(labelId(row), { surface, data, isUsed: true });
    onto.paste(surface, scale.x(data.range.begin), scale.x(data.range.end), at.y);
  }

  /** Forgets the pictures that were not drawn since the last sweep. */
  sweep(): void {
    for (const [key, picture] of this.byRow) {
      if (!picture.isUsed) this.byRow.delete(key);
      picture.isUsed = false;
    }
  }
}
