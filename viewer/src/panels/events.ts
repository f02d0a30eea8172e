/* The events panel: keeps the list and the timeline on the same event, and shows its details. */

import { selectEvent } from "../actions";
import type { Time, TraceEvent } from "../api";
import type { App } from "../app";
import { byId, byIdAs, element } from "../dom";
import { clamp } from "../viewport";
import { EventList, type Query, threadOf } from "./event-list";
import { bindForm } from "./parts";

const STEPS = new Map([
  ["ArrowUp", -1],
  ["ArrowDown", 1],
  ["PageUp", -10],
  ["PageDown", 10],
]);

function definitions(pairs: [string, string | number | null | undefined][], className = ""): Node {
  const known = pairs.filter(([, value]) => value !== null && value !== undefined && value !== "");

  return element(
    "dl",
    className,
    ...known.flatMap(([name, value]) => [
      element("dt", "", name),
      element("dd", "", String(value)),
    ]),
  );
}

function details(app: App, event: TraceEvent): Node[] {
  return [
    element("h3", "", event.name),
    definitions([...event.fields, ...event.context], "code"),
    definitions([
      ["Time", app.seconds(event.time)],
      ["Thread", threadOf(event)],
      ["Process", event.pid],
      ["CPU", event.cpu],
      ["Machine", event.machine],
      ["Source", app.status.sources[event.source]?.path],
    ]),
  ];
}

class EventsPanel {
  private readonly list: EventList;
  private opened = "";
  private marked: TraceEvent | undefined;
  /** The list was opened at the selection, whose event has not come yet. */
  private isSeeking = false;

  constructor(private readonly app: App) {
    this.list = new EventList(app, () => {
      if (this.isSeeking) this.markSelected();
    });
    const { box } = this.list;

    box.addEventListener("click", ({ target }) => this.select(this.list.indexOf(target)));
    box.addEventListener("keydown", (event) => this.press(event));
    byId("first-event").addEventListener("click", () => this.open(app.status.begin));
    byId("last-event").addEventListener("click", () => this.open("end"));
    app.watch(
      () => this.inputs(),
      () => this.follow(),
    );
  }

  private get query(): Query {
    const { filter, search, own, track } = this.app.state;

    return { filter, search, track: own && track ? track : undefined };
  }

  /** The list follows a live trace's end, or else the selection, or else the view. */
  private get start(): Time | "end" {
    const { app } = this;

    return app.following ? "end" : (app.state.selection ?? app.view).begin;
  }

  private inputs(): unknown {
    const { app } = this;
    const growth = app.following ? app.status.events : app.status.indexing;

    if (app.state.tab !== "events") return null;
    return [this.query, this.start, app.state.selection, app.state.event, growth, app.attempt];
  }

  private follow(): void {
    const { app, list } = this;

    if (app.state.tab !== "events") return;
    const isSameQuery = this.opened === JSON.stringify([this.query, app.attempt]);
    const isListed = list.events.some(({ id }) => id === app.state.event);

    // A slow search of a live trace must be left to finish.
    if (isSameQuery && app.following && list.busy) return;
    if (isSameQuery && isListed && !app.following) this.markSelected();
    else this.open(this.start);
  }

  private open(start: Time | "end"): void {
    this.opened = JSON.stringify([this.query, this.app.attempt]);
    this.isSeeking = start === this.start;
    this.list.open(this.query, start);
  }

  /** The event that was chosen in the list, or else the one that the selected bar begins with. */
  private selectedIndex(): number {
    const { event: id, selection } = this.app.state;
    const { events } = this.list;

    if (!selection) return -1;
    if (id) return events.findIndex((event) => event.id === id);
    const first = events.findIndex(({ time }) => time >= selection.begin);
    const own = events.findIndex(
      ({ time, track }) => time === events[first]?.time && track === selection.track,
    );
    return own < 0 ? first : own;
  }

  private markSelected(): void {
    const index = this.selectedIndex();

    this.marked = this.list.events[index];
    this.isSeeking = !this.marked && this.isSeeking;
    this.list.mark(index);
    byId("event-details").replaceChildren(...(this.marked ? details(this.app, this.marked) : []));
  }

  private select(index: number): void {
    const event = this.list.events[index];

    if (event)
      selectEvent(this.app, { begin: event.time, end: event.time, track: event.track }, event.id);
  }

  private press(event: KeyboardEvent): void {
    const { events } = this.list;
    const step = STEPS.get(event.key);
    const index = this.marked ? events.indexOf(this.marked) : -1;

    if (step)
      this.select(index < 0 ? this.list.topIndex : clamp(index + step, 0, events.length - 1));
    else if (event.key === "Home") this.open(this.app.status.begin);
    else if (event.key === "End") this.open("end");
    else return;
    event.preventDefault();
  }
}

export function mountEvents(app: App): void {
  const own = byIdAs("own-events", HTMLInputElement);

  bindForm(app, "events-form");
  own.addEventListener("change", () => app.update({ own: own.checked }));
  app.watch(
    () => app.state.own,
    () => (own.checked = app.state.own),
  );
  app.watch(
    () => app.seconds(app.status.end).length,
    () => {
      byId("events").style.setProperty(
        "--time-width",
        `${app.seconds(app.status.end).length + 0.5}ch`,
      );
    },
  );
  app.watch(
    () => app.tree.version,
    () => byId("events").classList.toggle("one-machine", app.tree.children(0).length < 2),
  );
  new EventsPanel(app);
}
