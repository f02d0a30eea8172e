/* The one tooltip. */

import { byId, element } from "./dom";

const OFFSET = 14;

export function hideTooltip(): void {
  byId("tooltip").hidden = true;
}

/** The first line is the heading. Empty ones are left out. */
export function showTooltip(at: MouseEvent, lines: string[]): void {
  const tooltip = byId("tooltip");

  tooltip.replaceChildren(...lines.filter(Boolean).map((line) => element("div", "", line)));
  tooltip.hidden = false;

  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const x = Math.max(0, Math.min(at.clientX + OFFSET, innerWidth - width - OFFSET));
  const below = at.clientY + OFFSET;
  const y = below + height < innerHeight ? below : at.clientY - OFFSET - height;
  tooltip.style.translate = `${x}px ${y}px`;
}
