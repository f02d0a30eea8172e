/* The keys that work anywhere on the page. index.html lists them in the help. */

import { askWhy, clearSelection, fitSelection, selectRange, showWhole, togglePin } from "./actions";
import type { App } from "./app";
import { byId } from "./dom";
import { showHelp } from "./header";
import { TABS } from "./state";
import { toggleTheme } from "./theme";
import { stepAlongTrack } from "./timeline/keys";
import type { Timeline } from "./timeline/timeline";
import { length, shifted, zoomed } from "./viewport";

/* By their place on the keyboard, whatever its layout. */
const MOTIONS: Record<string, { zoom: number; pan: number } | undefined> = {
  KeyW: { zoom: -1, pan: 0 },
  KeyS: { zoom: 1, pan: 0 },
  KeyA: { zoom: 0, pan: -1 },
  KeyD: { zoom: 0, pan: 1 },
};
/* A tap moves at once as far as holding the key for this long would. */
const TAP_MS = 110;
const DOUBLINGS_PER_MS = 0.004;
const WIDTHS_PER_MS = 0.0011;

/** Zooms and pans for as long as a key is down, without waiting for the keyboard's repeat. */
class Glide {
  /** For each key, the time up to which it has had its effect. */
  private readonly held = new Map<string, number>();
  private frame = 0;

  constructor(
    private readonly app: App,
    private readonly timeline: Timeline,
  ) {
    addEventListener("keyup", (event) => this.held.delete(event.code));
    addEventListener("blur", () => this.held.clear());
  }

  press(code: string): void {
    if (this.held.has(code)) return;
    this.held.set(code, performance.now() + TAP_MS);
    this.move(code, TAP_MS);
    this.continue();
  }

  private continue(): void {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame((now) => {
      for (const [code, since] of this.held) {
        if (now <= since) continue;
        this.held.set(code, now);
        this.move(code, Math.min(now - since, TAP_MS));
      }
      if (this.held.size) this.continue();
    });
  }

  private move(code: string, ms: number): void {
    const { zoom = 0, pan = 0 } = MOTIONS[code] ?? {};
    const { view } = this.app;
    const scaled = zoomed(view, 2 ** (zoom * ms * DOUBLINGS_PER_MS), this.timeline.focusTime());

    this.app.setView(shifted(scaled, pan * Math.max(1, ms * WIDTHS_PER_MS * length(view))));
  }
}

function commands(app: App, timeline: Timeline): Map<string, () => void> {
  return new Map<string, () => void>([
    ["f", () => fitSelection(app)],
    ["0", () => showWhole(app)],
    ["r", () => selectRange(app, { ...app.view, track: app.state.track })],
    ["y", () => askWhy(app)],
    [
      "p",
      () => {
        if (app.state.track) togglePin(app, app.state.track);
      },
    ],
    [",", () => stepAlongTrack(app, timeline, -1)],
    [".", () => stepAlongTrack(app, timeline, 1)],
    ["l", () => app.toggleFollowing()],
    ["t", () => toggleTheme(app)],
    ["/", () => byId("find").focus()],
    ["?", showHelp],
    ["escape", () => clearSelection(app)],
    ...TABS.map((tab, i): [string, () => void] => [String(i + 1), () => app.update({ tab })]),
  ]);
}

export function mountKeys(app: App, timeline: Timeline): void {
  const glide = new Glide(app, timeline);
  const byKey = commands(app, timeline);

  addEventListener("keydown", (event) => {
    const { target } = event;

    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (document.querySelector("dialog[open]")) return;
    if (target instanceof HTMLInputElement && target.type !== "checkbox") {
      if (event.key === "Escape" && (target.type !== "search" || !target.value)) target.blur();
      return;
    }
    const command = byKey.get(event.key.toLowerCase());
    if (MOTIONS[event.code]) glide.press(event.code);
    else if (command) command();
    else return;
    event.preventDefault();
  });
}
