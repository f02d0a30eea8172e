/*
 * The tracks: one canvas the size of the window, whatever their number. The browser scrolls an
 * empty spacer, and each frame draws the rows that would be in sight.
 */

import type { Link, Time, TrackId } from "../api";
import type { App } from "../app";
import { byId, byIdAs, oncePerFrame } from "../dom";
import { duration } from "../format";
import { hasBars } from "../tree";
import { contains, length, Scale, ticks, type Ticks } from "../viewport";
import { drawArrows } from "./arrows";
import {
  AXIS_HEIGHT,
  drawAxis,
  drawRange,
  drawSelection,
  outlineSelection,
  TICK_SPACING,
} from "./axis";

import { IntervalCache } from "./intervals";
import { labelId, Labels } from "./labels";
import { drawCauses, drawPath, type Segment, segmentsOf } from "./path";
import { Pictures } from "./pictures";
import { type Layout, layOut, type Placed, type Row, Rows } from "./rows";
import { Surface } from "./surface";

const BACKGROUNDS: Partial<Record<Row["kind"], string>> = {
  machine: "band",
  group: "shade",
  process: "shade",
};
/* Between the pinned rows and the rest. */
const DIVIDER = 3;

export class Timeline {
  readonly scroller = byId("timeline");
  readonly surface: Surface;
  readonly cache: IntervalCache;
  readonly redraw = oncePerFrame(() => this.draw());
  layout: Layout = { fixed: new Rows(), scrolled: new Rows() };
  /** Where the pointer is, while it is over the canvas. */
  pointerX: number | null = null;
  /** The range that is being dragged out. */
  dragged: Link | null = null;

  private readonly fixedLabels: Labels;
  private readonly scrolledLabels: Labels;
  private readonly pictures = new Pictures();
  private scrollTop = 0;

  constructor(private readonly app: App) {
    this.cache = new IntervalCache(app, this.redraw);
    this.fixedLabels = new Labels(app, byId("pinned-labels"));
    this.scrolledLabels = new Labels(app, byId("labels"));
    this.surface = new Surface(byIdAs("bars", HTMLCanvasElement));
    this.surface.followSize(() => this.layOut());

    const rowInputs = (): unknown => {
      const { pins, compact, toggled, find } = app.state;

      return [
        pins,
        compact,
        toggled,
        find,
        app.tree.version,
        app.status.indexing,
        app.path?.question,
      ];
    };
    app.watch(rowInputs, () => this.layOut());
    app.watch(
      () => app.state.top,
      () => this.scrollToTopTrack(),
    );
    app.watch(
      () => app.reveals,
      () => this.reveal(app.state.track),
    );
    app.watch(
      () => app.state.why,
      () => {
        if (!app.state.top) this.scrollTo(0);
      },
    );
    app.onChange(this.redraw);
    this.scroller.addEventListener("scroll", () => this.scrolled());
  }

  get scale(): Scale {
    return new Scale(this.app.view, this.surface.width);
  }

  /** What to zoom around: the pointer, or else the selection, or else the middle. */
  focusTime(): Time {
    const { view } = this.app;
    const { selection } = this.app.state;
    const selected = selection ? (selection.begin + selection.end) / 2 : NaN;

    if (this.pointerX !== null) return this.scale.time(this.pointerX);
    return contains(view, selected) ? selected : (view.begin + view.end) / 2;
  }

  rowAt(y: number): Placed | undefined {
    const placed = y < this.listTop ? this.placeFixed() : this.placeScrolled();

    return placed.find((at) => y >= at.y && y < at.y + at.row.height);
  }

  /** Scrolls as little as brings the row into sight. */
  scrollToRow(row: Row): void {
    const least = row.top + row.height - this.listHeight;

    this.scrollTo(Math.min(row.top, Math.max(least, this.scrollTop)));
  }

  private get selection(): Link | null {
    return this.dragged ?? this.app.state.selection;
  }

  private get listTop(): number {
    const { height } = this.layout.fixed;

    return AXIS_HEIGHT + (height && height + DIVIDER);
  }

  private get listHeight(): number {
    return this.surface.height - this.listTop;
  }

  private layOut(): void {
    const { app } = this;
    const anchor = this.treeRow(app.state.top);
    const empty = byId("no-tracks");

    this.layout = layOut(app, this.surface.height / 2);
    byId("spacer").style.height = `${Math.max(0, this.layout.scrolled.height - this.listHeight)}px`;
    // Rows come and go above those in sight, which must stay where they are.
    const moved = this.treeRow(app.state.top);
    const inside = anchor && this.isAtTop(anchor) ? this.scrollTop - anchor.top : 0;
    if (moved) this.scrollTo(moved.top + inside);

    empty.hidden = this.layout.scrolled.height > 0 || app.status.indexing || app.tree.version < 0;
    empty.textContent = app.state.find
      ? `No track matches “${app.state.find}”.`
      : "These traces have no threads or CPUs to draw. The Events panel lists what they hold.";
    this.redraw();
  }

  private isAtTop(row: Row): boolean {
    return this.scrollTop >= row.top && this.scrollTop < row.top + row.height;
  }

  private treeRow(id: TrackId): Row | undefined {
    if (!id) return undefined;
    return this.layout.scrolled.list.find((row) => row.track?.id === id && row.section === "tree");
  }

  private trackAtTop(): TrackId {
    const { scrolled } = this.layout;
    const row = scrolled.list[scrolled.indexAt(this.scrollTop)];

    return this.scrollTop && row?.section === "tree" ? (row.track?.id ?? 0) : 0;
  }

  private scrollTo(top: number): void {
    this.scroller.scrollTop = top;
    this.scrollTop = Math.round(this.scroller.scrollTop);
    this.redraw();
  }

  private scrolled(): void {
    this.scrollTop = Math.round(this.scroller.scrollTop);
    this.app.update({ top: this.trackAtTop() }, "detail");
  }

  private scrollToTopTrack(): void {
    const { top } = this.app.state;

    if (top !== this.trackAtTop()) this.scrollTo(this.treeRow(top)?.top ?? 0);
  }

  private reveal(id: TrackId): void {
    const isShown = ({ row, y }: Placed): boolean =>
      row.track?.id === id &&
      y + row.height <= this.surface.height &&
      (row.section === "pins" || y >= this.listTop);
    const row = this.layout.scrolled.list.find((other) => other.track?.id === id);

    if (row && ![...this.placeFixed(), ...this.placeScrolled()].some(isShown))
      this.scrollTo(row.top - this.listHeight / 3);
  }

  private placeFixed(): Placed[] {
    return this.layout.fixed.list.map((row) => ({ row, y: AXIS_HEIGHT + row.top }));
  }

  private placeScrolled(): Placed[] {
    const offset = this.listTop - this.scrollTop;

    return this.layout.scrolled
      .between(this.scrollTop, this.scrollTop + this.listHeight)
      .map((row) => ({ row, y: row.top + offset }));
  }

  private draw(): void {
    const { app, surface, scale, listTop } = this;

    if (!surface.width) return;
    const fixed = this.placeFixed();
    const scrolled = this.placeScrolled();
    const all = [...fixed, ...scrolled];
    const ids = all.flatMap(({ row: { track } }) => (track && hasBars(track) ? [track.id] : []));
    const isLoading = this.cache.want(ids, scale.range, scale.width);
    const marks = ticks(scale, app.origin, TICK_SPACING);
    const segments = app.path ? segmentsOf(app.path.answer) : [];

    surface.clear();
    drawAxis(surface, scale, marks, app.origin, this.selection);
    surface.within(AXIS_HEIGHT, listTop, () => this.drawRows(fixed, scale, marks, segments));
    surface.within(listTop, surface.height, () => this.drawRows(scrolled, scale, marks, segments));
    if (fixed.length) surface.rectangle("rule", 0, listTop - DIVIDER, surface.width, DIVIDER);
    surface.within(AXIS_HEIGHT, surface.height, () => this.drawLinks(all, scale, segments));
    this.drawMarks(scale);
    this.pictures.sweep();

    this.fixedLabels.show(fixed, AXIS_HEIGHT, listTop);
    this.scrolledLabels.show(scrolled, listTop, surface.height);
    this.describe(all, isLoading);
  }

  private drawRows(placed: Placed[], scale: Scale, marks: Ticks, segments: Segment[]): void {
    const { app, surface, selection } = this;
    const isAsked = JSON.stringify(selection) === JSON.stringify(app.path?.question);

    for (const time of marks.times) surface.rectangle("grid", scale.x(time), 0, 1, surface.height);
    for (const at of placed) {
      const { row, y } = at;
      const data = row.track && this.cache.get(row.track.id);
      const background = BACKGROUNDS[row.kind];

      if (background) surface.rectangle(background, 0, y, surface.width, row.height);
      surface.rectangle("grid", 0, y + row.height - 1, surface.width, 1);
      if (row.kind === "path") drawCauses(surface, scale, at, segments);
      if (data) this.pictures.draw(surface, scale, at, data);
      if (selection && selection.track === row.track?.id && !isAsked)
        outlineSelection(surface, scale, at, selection);
    }
  }

  /** Lines join the rows of the path among themselves, and likewise the others. */
  private drawLinks(all: Placed[], scale: Scale, segments: Segment[]): void {
    const { surface, listTop } = this;
    const clear = all.filter(({ row, y }) => row.section === "pins" || y + 12 >= listTop);
    const onPath = clear.filter(({ row }) => row.section === "path");
    const others = clear.filter(({ row }) => row.section !== "path");

    drawArrows(surface, scale, others, this.cache, this.app.state.track);
    if (segments.length) drawPath(surface, scale, onPath.length ? onPath : others, segments);
  }

  private drawMarks(scale: Scale): void {
    const { surface } = this;
    const { state, status } = this.app;
    const range = this.dragged ?? state.range;

    const indexed = scale.clippedX(status.indexed);

    if (status.indexing && !status.live && indexed < surface.width) {
      surface.rectangle(
        "shade",
        indexed,
        AXIS_HEIGHT,
        surface.width - indexed,
        surface.height,
        0.8,
      );
      surface.setFont(12);
      surface.text("muted", "Not indexed yet", Math.max(indexed, 0) + 12, AXIS_HEIGHT + 12);
    }
    if (range) drawRange(surface, scale, range);
    if (this.selection) drawSelection(surface, scale, this.selection);
  }

  private describe(all: Placed[], isLoading: boolean): void {
    const { app, scroller } = this;
    const current = all.find(({ row }) => row.track?.id === app.state.track);
    const corner = byId("corner");
    const text = `${duration(length(app.view))} in view · W, S or Ctrl + wheel`;

    if (corner.textContent !== text) corner.textContent = text;
    scroller.dataset.loading = String(isLoading || app.status.indexing || app.tree.version < 0);
    if (current) scroller.setAttribute("aria-activedescendant", labelId(current.row));
    else scroller.removeAttribute("aria-activedescendant");
  }
}
