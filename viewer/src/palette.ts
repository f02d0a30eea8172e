/* The theme's colours, read from style.css, for what cannot use var(). */

export class Palette {
  private readonly theme = document.documentElement.dataset.theme;
  private readonly values = new Map<string, string>();

  get isCurrent(): boolean {
    return this.theme === document.documentElement.dataset.theme;
  }

  get(name: string): string {
    let value = this.values.get(name);

    if (value === undefined) {
      value = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
      this.values.set(name, value);
    }
    return value;
  }
}

/** Near black or white, whichever reads better on "#rrggbb". */
export function textColourOn(background: string): string {
  const rgb = parseInt(background.slice(1), 16);
  const luma = 0.299 * (rgb >> 16) + 0.587 * ((rgb >> 8) & 255) + 0.114 * (rgb & 255);

  return luma > 118 ? "#0c1420" : "#ffffff";
}
