/* The key to the timeline's colours, less those that this trace cannot have. */

import type { LaneKind, Style } from "./api";
import type { App } from "./app";
import { byId, element } from "./dom";
import { LOOKS, swatch } from "./looks";

const ALWAYS: Style[] = ["running", "waiting", "preempted", "blocked", "uninterruptible"];
const BY_LANE: [LaneKind, Style[]][] = [
  ["stolen", ["stolen"]],
  ["exit", ["exit", "halt"]],
  ["syscall", ["syscall"]],
  ["span", ["span"]],
  ["interrupt", ["irq", "softirq"]],
];

function stylesOf(app: App): Style[] {
  const lanes = new Set<LaneKind>();

  for (const track of app.tree.all) {
    for (const lane of track.lanes ?? []) lanes.add(lane);
    if (track.depth) lanes.add("span");
    if (track.kind === "vcpu") lanes.add("stolen");
  }
  return [...ALWAYS, ...BY_LANE.flatMap(([lane, styles]) => (lanes.has(lane) ? styles : []))];
}

export function mountLegend(app: App): void {
  const loss = { colour: "danger", words: "Events lost" };

  app.watch(
    () => [app.tree.version, app.status.lost > 0],
    () => {
      const looks = [
        ...stylesOf(app).map((style) => LOOKS[style]),
        ...(app.status.lost ? [loss] : []),
      ];

      byId("legend").replaceChildren(
        ...looks.map((look) => element("li", "", swatch(look), look.words)),
        element("li", "", element("span", "swatch tints"), "A CPU's threads"),
        element("li", "", "↘ Wake-up"),
      );
    },
  );
}
