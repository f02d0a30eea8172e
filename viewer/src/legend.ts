/* The key to the timeline's colours, less those that this trace cannot have. */

import type { LaneKind, Style, TrackKind } from "./api";
import type { App } from "./app";
import { byId, element } from "./dom";
import { CAUSE_LOOKS, type Look, LOOKS, swatch } from "./looks";

const BY_FEATURE: [TrackKind | LaneKind, Style[]][] = [
  ["thread", ["running", "waiting", "preempted", "blocked", "uninterruptible", "unknown"]],
  ["vcpu", ["running", "stolen", "blocked", "unknown"]],
  ["exit", ["exit", "halt"]],
  ["syscall", ["syscall"]],
  ["span", ["span"]],
  ["interrupt", ["irq", "softirq"]],
];
/* Any warm colour would be taken for stolen time. */
const LOSS: Look = { colour: "ink", words: "Events lost" };
const TINTS: Look = { colour: "paper", words: "Who has a CPU", shape: "tints" };
const PATH: Look[] = [
  { colour: "paper", words: "On the path", shape: "outlined" },
  { colour: "paper", words: "Held the CPU", shape: "dashed" },
];

function entries(app: App): HTMLElement[] {
  const features = new Set<TrackKind | LaneKind>();

  for (const track of app.tree.all) {
    features.add(track.kind);
    for (const lane of track.lanes ?? []) features.add(lane);
    if (track.depth) features.add("span");
  }
  const looks = [
    ...BY_FEATURE.flatMap(([feature, styles]) => (features.has(feature) ? styles : [])).map(
      (style) => LOOKS[style],
    ),
    ...(features.has("cpu") ? [TINTS] : []),
    ...(app.status.lost ? [LOSS] : []),
    ...(app.path
      ? [...app.path.answer.causes.map(({ state }) => CAUSE_LOOKS[state]), ...PATH]
      : []),
  ];
  return [
    ...looks
      .filter((look, i) => looks.findIndex(({ words }) => words === look.words) === i)
      .map((look) => element("li", "", swatch(look), look.words)),
    ...(features.has("thread") ? [element("li", "", "↘ Wake-up")] : []),
  ];
}

export function mountLegend(app: App): void {
  app.watch(
    () => [app.tree.version, app.status.lost > 0, app.path?.question],
    () => byId("legend").replaceChildren(...entries(app)),
  );
}
