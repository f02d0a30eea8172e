/* The flame graph of the selected range, with its roots at the top. A click widens a frame. */

import type { Flame } from "../api";
import type { App } from "../app";
import { button, byId, type Child, element } from "../dom";
import { duration, percent, plural } from "../format";
import { tint } from "../looks";
import { hideTooltip, showTooltip } from "../tooltip";
import { bindForm, Loader, message, mountScope } from "./parts";

const LEVEL_HEIGHT = 20;
const NARROWEST = 0.001;

type Frame = Flame["frames"][number];

function frameButton(flame: Flame, frame: Frame, focus: Frame, widen: () => void): HTMLElement {
  const [depth, start, total, self, name] = frame;
  const amount = (value: number): string =>
    `${flame.unit === "ns" ? duration(value) : plural(value, "sample")}, ${percent(value / flame.total)}`;
  const made = button(name, widen);

  made.style.top = `${(depth + 1) * LEVEL_HEIGHT}px`;
  made.style.left = percentOf(Math.max(0, start - focus[1]), focus[2]);
  made.style.width = percentOf(Math.min(total, focus[2]), focus[2]);
  if (depth >= Math.max(0, focus[0]))
    made.style.setProperty("--tint", `var(--${tint(name).colour})`);
  made.addEventListener("pointermove", (event) => {
    showTooltip(event, [name, `Total: ${amount(total)}`, `Self: ${amount(self)}`]);
  });
  return made;
}

function percentOf(part: number, whole: number): string {
  return `${(100 * part) / whole}%`;
}

function render(flame: Flame): Child[] {
  if (!flame.frames.length) return [message("There are no spans or call chains in the range.")];
  const root: Frame = [-1, 0, flame.total, 0, "all"];
  const graph = element("div", "frames");

  const show = (focus: Frame): void => {
    const [, left, width] = focus;
    const frames = [root, ...flame.frames].filter(
      ([, start, total]) =>
        start < left + width && start + total > left && total >= width * NARROWEST,
    );
    const levels = frames.reduce((most, [depth]) => Math.max(most, depth + 2), 0);
    const hadFocus = graph.contains(document.activeElement);

    graph.style.height = `${levels * LEVEL_HEIGHT}px`;
    graph.replaceChildren();
    for (const frame of frames) {
      const made = graph.appendChild(frameButton(flame, frame, focus, () => show(frame)));

      if (hadFocus && frame === focus) made.focus();
    }
  };
  graph.addEventListener("pointerleave", hideTooltip);
  show(root);
  return [graph];
}

export function mountFlame(app: App): void {
  const loader = new Loader("flame", byId("flame-graph"), render);

  bindForm(app, "flame-form");
  mountScope(app, "flame-scope");
  app.onChange(() => {
    const { tab, range, only } = app.state;

    if (tab === "flame") loader.load({ ...range, filter: only }, app.attempt);
  });
}
