/* Keeps the URL in step with the state, so that Back undoes what a person would call one step. */

/**
 *   step     a history entry of its own
 *   gesture  one of a quick run of changes, such as a zoom, which share an entry
 *   detail   amends the current entry
 */
export type Change = "step" | "gesture" | "detail";

/* Browsers limit how often the URL may change. */
const SETTLE_MS = 300;

export class UrlHistory {
  private unwritten: string | null = null;
  private inGesture = false;
  private timer = 0;

  constructor(navigated: (fragment: string) => void) {
    addEventListener("popstate", () => {
      this.unwritten = null;
      this.settle();
      navigated(location.hash);
    });
  }

  record(fragment: string, change: Change): void {
    if (change === "step" || (change === "gesture" && !this.inGesture)) {
      this.settle();
      if (fragment !== location.hash) history.pushState(null, "", fragment);
    } else {
      this.unwritten = fragment;
    }
    this.inGesture ||= change === "gesture";
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.settle(), SETTLE_MS);
  }

  private settle(): void {
    if (this.unwritten !== null) history.replaceState(null, "", this.unwritten);
    this.unwritten = null;
    this.inGesture = false;
  }
}
