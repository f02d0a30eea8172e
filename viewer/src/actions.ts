/* What the user can do from more than one place: by pointer, by key or by link. */

import type { Link, Track, TrackId } from "./api";
import type { App } from "./app";
import { element } from "./dom";
import type { Change } from "./history";
import { formatState, type State } from "./state";
import { isExplicable } from "./tree";
import { centred, confined, contains, framed, length } from "./viewport";

/* How much to show around an instant, at most. */
const INSTANT_NS = 10e6;

function toggle(list: TrackId[], id: TrackId): TrackId[] {
  return list.includes(id) ? list.filter((other) => other !== id) : [...list, id];
}

export function isFolded(state: State, track: Track): boolean {
  return (state.compact && track.kind === "process") !== state.toggled.includes(track.id);
}

export function toggleFold(app: App, id: TrackId): void {
  app.update({ toggled: toggle(app.state.toggled, id) });
}

export function togglePin(app: App, id: TrackId): void {
  app.update({ pins: toggle(app.state.pins, id) });
}

/** The changes that select it, and unfold whatever hides its track. */
function selecting(app: App, { begin, end, track }: Link): Partial<State> {
  const toggled = app.tree
    .ancestors(track)
    .filter((ancestor) => isFolded(app.state, ancestor))
    .reduce((list, ancestor) => toggle(list, ancestor.id), app.state.toggled);

  return { selection: { begin, end, track }, track, toggled, event: "" };
}

/** The same, and those that zoom to it. */
export function goingTo(app: App, link: Link): Partial<State> {
  const near = { begin: 0, end: Math.min(length(app.view), INSTANT_NS) };
  const view = length(link) ? framed(link) : centred(near, link.begin);

  return { ...selecting(app, link), view: confined(view, app.bounds), find: "" };
}

export function asking({ begin, end, track }: Link): Partial<State> {
  return { why: { begin, end, track }, tab: "why", top: 0 };
}

export function go(app: App, patch: Partial<State>, change: Change = "step"): void {
  if (!patch.why) app.reveals++;
  app.update(patch, change);
}

/** Selects an event, and pans if it is out of sight. */
export function selectEvent(app: App, link: Link, id: string): void {
  const { view } = app;
  const shown = contains(view, link.begin) ? view : confined(centred(view, link.begin), app.bounds);
  const track = app.state.own ? app.state.track : link.track;

  go(app, { ...selecting(app, link), track, event: id, view: shown }, "gesture");
}

/** A real link, which can be copied or opened in a new tab. */
export function linkTo(app: App, patch: () => Partial<State>, className = ""): HTMLAnchorElement {
  const link = element("a", className);
  const refresh = (): void => {
    link.href = formatState({ ...app.state, ...patch() });
  };

  refresh();
  link.addEventListener("pointerenter", refresh);
  link.addEventListener("click", (event) => {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(app, patch());
  });
  return link;
}

export function canAskWhy(app: App): boolean {
  const { selection } = app.state;

  return !!selection && length(selection) > 0 && isExplicable(app.tree.get(selection.track));
}

export function askWhy(app: App): void {
  const { selection } = app.state;

  app.update(selection && canAskWhy(app) ? asking(selection) : { tab: "why" });
}

export function fitSelection(app: App): void {
  if (app.state.selection)
    go(app, { ...goingTo(app, app.state.selection), event: app.state.event });
}

export function showWhole(app: App): void {
  app.update({ view: app.status.live ? app.bounds : null });
}

export function selectRange(app: App, { begin, end, track }: Link): void {
  if (end <= begin) return;
  app.update({
    range: { begin, end },
    selection: { begin, end, track },
    track,
    event: "",
    view: app.following ? app.view : app.state.view,
  });
}

export function clearSelection(app: App): void {
  app.update({ selection: null, range: null, why: null, event: "" });
}
