/* The strip that shows the whole trace: the density of events, loss, and the window. */

import type { Overview, Range } from "../api";
import type { App } from "../app";
import { Latest } from "../client";
import { byId, byIdAs, type Drag, element, onDrag, oncePerFrame } from "../dom";
import { showFailure } from "../failure";
import { count, duration, plural } from "../format";
import { retry } from "../poll";
import { hideTooltip, showTooltip } from "../tooltip";
import { between, centred, clamp, length, Scale, shifted } from "../viewport";
import { Surface } from "./surface";
import { turnWheel } from "./wheel";

const BAR_PIXELS = 3;
const GRIP_PIXELS = 5;

type Part = "begin" | "end" | "inside" | "outside";

const CURSORS: Record<Part, string> = {
  begin: "ew-resize",
  end: "ew-resize",
  inside: "grab",
  outside: "crosshair",
};

function drawDensity(surface: Surface, scale: Scale, overview: Overview): void {
  const most = Math.max(1, ...overview.counts);
  const step = length(overview) / overview.counts.length;

  overview.counts.forEach((events, i) => {
    // The root keeps quiet stretches visible beside a burst.
    const height = events && Math.max(1, Math.sqrt(events / most) * (surface.height - 8));
    const x = scale.x(overview.begin + i * step);

    surface.rectangle("density", x, surface.height - height, step / scale.nsPerPixel, height);
  });
}

function drawGaps(surface: Surface, scale: Scale, overview: Overview): void {
  for (const gap of overview.gaps) {
    const left = scale.x(gap.begin);
    const width = Math.max(2, scale.x(gap.end) - left);

    surface.rectangle("ink", left, 0, width, surface.height, 0.2);
    surface.rectangle("ink", left, 0, width, 5);
  }
}

function drawWindow(surface: Surface, scale: Scale, view: Range): void {
  const { width, height } = surface;
  const left = scale.clippedX(view.begin);
  const right = Math.max(left + 1, scale.clippedX(view.end));

  if (left <= 0 && right >= width - 0.5) return;
  surface.rectangle("shade", 0, 0, left, height, 0.6);
  surface.rectangle("shade", right, 0, width - right, height, 0.6);
  surface.rectangle("accent", left, 0, right - left, height, 0.1);
  for (const x of [left, right]) {
    surface.rectangle("accent", x - 0.5, 0, 1, height);
    surface.rectangle("accent", x - 2, height / 2 - 8, 4, 16);
  }
}

function partAt(app: App, scale: Scale, x: number): Part {
  const left = scale.x(app.view.begin);
  const right = scale.x(app.view.end);

  if (length(app.view) >= length(app.bounds)) return "outside";
  if (x < left - GRIP_PIXELS || x > right + GRIP_PIXELS) return "outside";
  if (right - left < 3 * GRIP_PIXELS) return "inside";
  return x < left + GRIP_PIXELS ? "begin" : x > right - GRIP_PIXELS ? "end" : "inside";
}

function dragging(app: App, scale: Scale, down: PointerEvent): Drag {
  const { view } = app;
  const part = partAt(app, scale, down.offsetX);
  const start = scale.time(down.offsetX);
  const fixed = part === "begin" ? view.end : part === "end" ? view.begin : start;

  return {
    move(event) {
      const time = scale.time(clamp(event.offsetX, 0, scale.width));

      app.setView(part === "inside" ? shifted(view, time - start) : between(fixed, time));
    },
    click: () => app.setView(centred(view, start), "step"),
  };
}

function describeGap(scale: Scale, overview: Overview | null, x: number): string[] | null {
  const gap = overview?.gaps.find(
    ({ begin, end }) => x >= scale.x(begin) - 2 && x <= scale.x(end) + 3,
  );

  if (!gap) return null;
  const lost = gap.events ? `${plural(gap.events, "event")} lost` : "Events lost";
  return [gap.damaged ? "The trace is damaged here" : lost, `over ${duration(length(gap))}`];
}

function mountTotals(app: App): void {
  app.watch(
    () => [app.status.events, app.status.lost, app.bounds],
    () => {
      const { events, lost } = app.status;
      const loss = lost ? `, ${count(lost)} lost` : "";

      byId("totals").replaceChildren(
        element("b", "", plural(events, "event")),
        element("span", "muted", `in ${duration(length(app.status))}${loss}`),
      );
    },
  );
}

export function mountOverview(app: App): void {
  const canvas = byIdAs("density", HTMLCanvasElement);
  const surface = new Surface(canvas);
  const request = new Latest("overview");
  const scale = (): Scale => new Scale(app.bounds, surface.width);
  let overview: Overview | null = null;
  let asked = "";

  const load = (): void => {
    const pixels = Math.ceil(surface.width / BAR_PIXELS);
    const key = JSON.stringify([
      app.bounds,
      pixels,
      app.status.events,
      app.status.indexing,
      app.attempt,
    ]);

    if (key === asked || request.busy) return;
    asked = key;
    request.ask(
      { ...app.bounds, pixels },
      {
        answer(answer) {
          overview = answer;
          redraw();
        },
        failure: (error) => showFailure(error, () => retry(app)),
      },
    );
  };
  const redraw = oncePerFrame(() => {
    if (!surface.width) return;
    load();
    surface.clear();
    if (overview) drawDensity(surface, scale(), overview);
    drawWindow(surface, scale(), app.view);
    if (overview) drawGaps(surface, scale(), overview);
  });

  surface.followSize(redraw);

  app.watch(() => [app.view, app.status, app.theme, app.attempt], redraw);
  mountTotals(app);
  onDrag(canvas, (down) => dragging(app, scale(), down));
  canvas.addEventListener("pointerleave", hideTooltip);
  canvas.addEventListener("pointermove", (event) => {
    const lines = describeGap(scale(), overview, event.offsetX);

    if (!event.buttons) canvas.style.cursor = CURSORS[partAt(app, scale(), event.offsetX)];
    if (lines) showTooltip(event, lines);
    else hideTooltip();
  });
  canvas.addEventListener(
    "wheel",
    (event) => {
      turnWheel(app, event, clamp(scale().time(event.offsetX), app.view.begin, app.view.end), true);
    },
    { passive: false },
  );
}
