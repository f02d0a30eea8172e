/* A canvas that is drawn in CSS pixels, sharp at any pixel ratio, in the theme's colours. */

import { Palette, textColourOn } from "../palette";

const HATCH_PIXELS = 7;
const TEXT_MARGIN = 4;
const SHORTEST_TEXT = 18;
const FEWEST_LETTERS = 4;
const MAX_MEASURED = 5000;

export class Surface {
  readonly context: CanvasRenderingContext2D;
  width = 0;
  height = 0;
  ratio = 1;
  palette = new Palette();
  private fill = "";
  private font = "";
  private readonly textWidths = new Map<string, number>();
  private hatching: CanvasPattern | null = null;

  constructor(readonly canvas = document.createElement("canvas")) {
    const context = canvas.getContext("2d");

    if (!context) throw new Error("This browser has no canvas.");
    this.context = context;
  }

  /** Takes its size from its place on the page. */
  followSize(resized: () => void): void {
    new ResizeObserver(() => {
      this.width = this.canvas.clientWidth;
      this.height = this.canvas.clientHeight;
      resized();
    }).observe(this.canvas);
    // A move to another screen changes the pixel ratio, but not the size.
    addEventListener("resize", resized);
  }

  /** Starts a transparent picture. */
  clear(): void {
    const { canvas, context } = this;
    const width = Math.round(this.width * devicePixelRatio);
    const height = Math.round(this.height * devicePixelRatio);

    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    if (this.ratio !== devicePixelRatio) this.hatching = null;
    if (!this.palette.isCurrent) this.palette = new Palette();
    this.ratio = devicePixelRatio;
    this.fill = this.font = "";
    context.setTransform(this.ratio, 0, 0, this.ratio, 0, 0);
    context.imageSmoothingEnabled = false;
    context.textBaseline = "middle";
    // Any spacing turns ligatures off, one of which makes "0x4" a multiplication.
    context.letterSpacing = "0.01px";
    context.clearRect(0, 0, this.width, this.height);
  }

  /** Draws another surface of the same pixel ratio, stretched from `left` to `right`. */
  paste({ canvas }: Surface, left: number, right: number, y: number): void {
    const { ratio } = this;

    this.context.drawImage(
      canvas,
      left,
      Math.round(y * ratio) / ratio,
      ((right - left) / this.width) * (canvas.width / ratio),
      canvas.height / ratio,
    );
  }

  /** Runs `draw` with all but a horizontal band masked. */
  within(top: number, bottom: number, draw: () => void): void {
    this.context.save();
    this.context.beginPath();
    this.context.rect(0, top, this.width, bottom - top);
    this.context.clip();
    draw();
    this.context.restore();
    this.fill = this.font = "";
  }

  /** On whole device pixels, and at least one wide, so that nothing fades away. */
  rectangle(colour: string, x: number, y: number, width: number, height: number, alpha = 1): void {
    const { context, ratio } = this;
    const left = Math.round(x * ratio);
    const right = Math.max(left + 1, Math.round((x + width) * ratio));

    this.setFill(this.palette.get(colour));
    if (alpha < 1) context.globalAlpha = alpha;
    context.fillRect(left / ratio, y, (right - left) / ratio, height);
    if (alpha < 1) context.globalAlpha = 1;
  }

  hatch(x: number, y: number, width: number, height: number): void {
    this.hatching ??= this.makeHatching();
    if (!this.hatching) return;
    this.context.fillStyle = this.hatching;
    this.context.fillRect(x, y, width, height);
    this.fill = "";
  }

  stroke(colour: string, width: number, path: Path2D, dashes: number[] = []): void {
    const { context } = this;

    context.strokeStyle = this.palette.get(colour);
    context.lineWidth = width;
    context.setLineDash(dashes);
    context.stroke(path);
  }

  shape(colour: string, path: Path2D): void {
    this.setFill(this.palette.get(colour));
    this.context.fill(path);
  }

  setFont(size: number, weight = 450): void {
    const font = `${weight} ${size}px ${this.palette.get("sans")}`;

    if (font !== this.font) this.context.font = this.font = font;
  }

  measure(text: string): number {
    const key = this.font + text;
    let width = this.textWidths.get(key);

    if (width === undefined) {
      if (this.textWidths.size > MAX_MEASURED) this.textWidths.clear();
      width = this.context.measureText(text).width;
      this.textWidths.set(key, width);
    }
    return width;
  }

  text(colour: string, text: string, x: number, y: number): void {
    this.setFill(this.palette.get(colour));
    this.context.fillText(text, x, y);
  }

  /**
   * Writes on the visible part of a bar of that colour the first of the texts that fits. The last
   * may be cut short.
   */
  caption(background: string, texts: string[], left: number, right: number, y: number): void {
    const x = Math.max(left, 0) + TEXT_MARGIN;
    const room = Math.min(right, this.width) - TEXT_MARGIN - x;

    if (room < SHORTEST_TEXT) return;
    const text = texts.find((it) => this.measure(it) <= room) ?? this.cut(texts.at(-1) ?? "", room);
    if (!text) return;
    this.setFill(textColourOn(this.palette.get(background)));
    this.context.fillText(text, x, y + 0.5, room);
  }

  private cut(text: string, room: number): string {
    const kept = Math.floor((text.length * room) / this.measure(text)) - 2;

    return kept >= FEWEST_LETTERS ? `${text.slice(0, kept)}…` : "";
  }

  private setFill(fill: string): void {
    if (fill !== this.fill) this.context.fillStyle = this.fill = fill;
  }

  private makeHatching(): CanvasPattern | null {
    const size = Math.round(HATCH_PIXELS * this.ratio);
    const tile = Object.assign(document.createElement("canvas"), { width: size, height: size });
    const context = tile.getContext("2d");

    if (!context) return null;
    context.strokeStyle = "#ffffff30";
    context.lineWidth = 1.5 * this.ratio;
    for (const x of [-size, 0, size]) {
      context.moveTo(x - size, 2 * size);
      context.lineTo(x + 2 * size, -size);
    }
    context.stroke();
    const pattern = this.context.createPattern(tile, "repeat");
    pattern?.setTransform(new DOMMatrix().scale(1 / this.ratio));
    return pattern;
  }
}
