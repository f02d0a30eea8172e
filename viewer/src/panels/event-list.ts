/*
 * A window onto any number of events. It holds a few hundred rows; scrolling towards an end
 * fetches more there, and drops as many at the other.
 */

import type { Events, EventsRequest, Time, TraceEvent } from "../api";
import type { App } from "../app";
import { Latest } from "../client";
import { byId, element } from "../dom";
import { failureMessage, message } from "./parts";

const PAGE = 100;
const MAX_ROWS = 500;
const ROW_HEIGHT = 21;
const MARGIN = 20 * ROW_HEIGHT;

export type Query = Pick<EventsRequest, "filter" | "search" | "track">;
type Direction = "forward" | "backward";

export function threadOf({ comm, tid }: TraceEvent): string {
  return [comm, tid === null ? null : `(${tid})`].filter(Boolean).join(" ");
}

export class EventList {
  readonly box = byId("event-list");
  events: TraceEvent[] = [];

  private readonly status = byId("event-status");
  private readonly request = new Latest("events");
  private query: Query = {};
  private previous: string | null = null;
  private next: string | null = null;
  private failed = false;
  /** How many events the trace had when the list caught up with its growing end. */
  private caughtUpAt = -1;
  /** The rows are those of an earlier query, left in sight until the first answer. */
  private isStale = false;
  private serial = 0;

  constructor(
    private readonly app: App,
    private readonly grew: () => void,
  ) {
    this.box.addEventListener("scroll", () => this.fetchIfNearEnd());
    new ResizeObserver(() => this.fetchIfNearEnd()).observe(this.box);
    app.watch(
      () => app.status.events,
      () => this.fetchIfNearEnd(),
    );
  }

  get busy(): boolean {
    return this.request.busy;
  }

  get topIndex(): number {
    return Math.ceil(this.box.scrollTop / ROW_HEIGHT);
  }

  open(query: Query, start: Time | "end"): void {
    this.query = query;
    this.isStale = true;
    this.caughtUpAt = -1;
    if (start === "end") this.fetch({ before: "end" }, "backward");
    else this.fetch({ time: start }, "forward");
  }

  indexOf(target: EventTarget | null): number {
    const row = target instanceof Element ? target.closest(".event") : null;

    return row ? [...this.box.children].indexOf(row) : -1;
  }

  /** Marks that row alone, if there is one. */
  mark(index: number): void {
    const { box } = this;
    const row = box.children[index];

    box.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    box.removeAttribute("aria-activedescendant");
    if (!row) return;
    row.setAttribute("aria-selected", "true");
    box.setAttribute("aria-activedescendant", row.id);
    row.scrollIntoView({ block: "nearest" });
  }

  private fetchIfNearEnd(): void {
    const { scrollTop, scrollHeight, clientHeight } = this.box;

    if (this.request.busy || this.failed || this.app.state.tab !== "events") return;
    const mayGoOn = this.caughtUpAt !== this.app.status.events && !this.app.following;

    if (this.next !== null && mayGoOn && scrollHeight - scrollTop - clientHeight < MARGIN)
      this.fetch({ after: this.next }, "forward");
    else if (this.previous !== null && scrollTop < MARGIN)
      this.fetch({ before: this.previous }, "backward");
  }

  private fetch(from: EventsRequest, direction: Direction): void {
    const { events } = this.app.status;

    this.failed = false;
    this.box.dataset.loading = "true";
    this.request.ask(
      { ...this.query, ...from, count: PAGE },
      {
        answer: (answer) => {
          if (!answer.events.length && answer.next === from.after) this.caughtUpAt = events;
          this.add(answer, direction);
          this.grew();
          this.fetchIfNearEnd();
          this.report(answer);
        },
        failure: (error) => {
          this.failed = true;
          this.box.dataset.loading = "false";
          if (this.isStale) this.drop(0, this.events.length);
          this.status.replaceChildren(failureMessage(error, () => this.fetch(from, direction)));
          this.grew();
        },
      },
    );
  }

  private report({ events, reached }: Events): void {
    let text = "";

    if (this.busy && events.length < PAGE) text = `Searching, at ${this.app.seconds(reached)}…`;
    else if (!this.events.length) text = "No event matches.";
    this.status.replaceChildren(text && message(text));
    this.box.dataset.loading = String(this.busy);
  }

  private add(answer: Events, direction: Direction): void {
    const { box } = this;
    const rows = answer.events.map((event) => this.row(event));
    const top = this.isStale ? 0 : box.scrollTop;

    if (this.isStale) {
      this.drop(0, this.events.length);
      ({ previous: this.previous, next: this.next } = answer);
      this.isStale = false;
    }
    const excess = Math.max(0, this.events.length + rows.length - MAX_ROWS);
    if (direction === "forward") {
      this.drop(0, excess);
      this.events.push(...answer.events);
      box.append(...rows);
      box.scrollTop = top - excess * ROW_HEIGHT;
      this.next = answer.next;
      if (excess) this.previous = this.events[0]?.id ?? null;
    } else {
      this.drop(this.events.length - excess, excess);
      this.events.unshift(...answer.events);
      box.prepend(...rows);
      box.scrollTop = top + rows.length * ROW_HEIGHT;
      this.previous = answer.previous;
      if (excess) this.next = this.events.at(-1)?.id ?? null;
    }
  }

  private drop(start: number, count: number): void {
    this.events.splice(start, count);
    for (const row of [...this.box.children].slice(start, start + count)) row.remove();
  }

  private row(event: TraceEvent): HTMLElement {
    const texts = [
      this.app.seconds(event.time),
      event.machine ?? "",
      String(event.cpu ?? ""),
      threadOf(event),
      event.name,
      event.fields.map((field) => field.join("=")).join(" "),
    ];
    const row = element("div", event.gap ? "event gap" : "event");

    row.append(...texts.map((text) => element("span", "", text)));
    row.id = `event-${this.serial++}`;
    row.setAttribute("role", "option");
    return row;
  }
}
