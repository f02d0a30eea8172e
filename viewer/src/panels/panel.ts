/* The frame of the lower panel: its tabs, the line about the selection, and the splitter. */

import { askWhy, canAskWhy, clearSelection, fitSelection } from "../actions";
import type { App } from "../app";
import { button, byId, element, onDrag } from "../dom";
import { duration } from "../format";
import { type Tab, TABS } from "../state";
import { length } from "../viewport";

const TITLES: Record<Tab, string> = {
  findings: "Findings",
  events: "Events",
  analyses: "Analyses",
  flame: "Flame graph",
  why: "Why?",
};
const SPLITTER_STEP = 40;

function mountTab(app: App, tab: Tab, index: number): void {
  const opener = button(TITLES[tab], () => {
    if (tab === "why" && !app.state.why) askWhy(app);
    else app.update({ tab });
  });

  opener.id = `${tab}-tab`;
  opener.setAttribute("role", "tab");
  opener.setAttribute("aria-controls", tab);
  byId(tab).setAttribute("aria-labelledby", opener.id);
  byId("tabs").append(opener);
  opener.addEventListener("keydown", ({ key }) => {
    const next = TABS[index + Number(key === "ArrowRight") - Number(key === "ArrowLeft")];

    if (!next || next === tab) return;
    app.update({ tab: next });
    byId(`${next}-tab`).focus();
  });
  app.watch(
    () => app.state.tab === tab,
    () => {
      const isOpen = app.state.tab === tab;

      opener.setAttribute("aria-selected", String(isOpen));
      opener.tabIndex = isOpen ? 0 : -1;
      byId(tab).hidden = !isOpen;
    },
  );
}

function selectionLine(app: App): HTMLElement[] {
  const { selection } = app.state;

  if (!selection)
    return [
      element("span", "muted", "Click a bar, or drag along a thread, to ask why it took so long."),
    ];
  const { begin, end, track } = selection;
  const when = `${length(selection) ? `${duration(end - begin)} from` : "at"} ${app.seconds(begin)}`;
  const analyse = (): void => app.update({ range: { begin, end }, tab: "analyses" });

  return [
    element(
      "span",
      "",
      element("b", "", app.tree.describe(track)),
      " ",
      element("span", "muted", when),
    ),
    ...(canAskWhy(app) ? [button("Why?", () => askWhy(app), "primary")] : []),
    ...(length(selection) ? [button("Analyse", analyse)] : []),
    button("Zoom", () => fitSelection(app)),
    button("Clear", () => clearSelection(app)),
  ];
}

function mountSplitter(): void {
  const splitter = byId("splitter");
  const panel = byId("panel");
  const resize = (height: number): void => {
    panel.style.height = `${Math.max(0, height)}px`;
  };

  onDrag(splitter, () => ({ move: (event) => resize(innerHeight - event.clientY) }));
  splitter.addEventListener("keydown", ({ key }) => {
    if (key === "ArrowUp") resize(panel.offsetHeight + SPLITTER_STEP);
    if (key === "ArrowDown") resize(panel.offsetHeight - SPLITTER_STEP);
  });
}

export function mountPanel(app: App): void {
  TABS.forEach((tab, index) => mountTab(app, tab, index));
  mountSplitter();
  app.watch(
    () => [app.state.selection, app.tree.describe(app.state.selection?.track ?? 0)],
    () => {
      byId("selection").replaceChildren(...selectionLine(app));
    },
  );
}
