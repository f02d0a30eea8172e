/* What the parts of the page share. They change it here, and watch what concerns them. */

import type { Link, Range, Status, Time, Why } from "./api";
import { seconds } from "./format";
import { type Change, UrlHistory } from "./history";
import { formatState, parseState, type State } from "./state";
import { Tree } from "./tree";
import { confined, length } from "./viewport";

const FOLLOWED_NS = 5e9;

export class App {
  state: State = parseState(location.hash);
  tree = new Tree({ version: -1, tracks: [] });
  /** The answer to `state.why`, once it has come. */
  path: { question: Link; answer: Why } | null = null;
  theme = "";
  /** Counts the times that the server came back, or the user asked to try again. */
  attempt = 0;
  /** Counts the requests to scroll to `state.track`. */
  reveals = 0;

  private followedNs = FOLLOWED_NS;
  private readonly watchers: (() => void)[] = [];
  private readonly history = new UrlHistory((fragment) => {
    this.state = parseState(fragment);
    this.changed();
  });

  constructor(public status: Status) {
    // What cannot be read again has no findings.
    if (!status.rereadable && !location.hash) this.state.tab = "events";
  }

  get origin(): bigint {
    return BigInt(this.status.origin);
  }

  get bounds(): Range {
    const { begin, end } = this.status;

    return { begin, end: Math.max(end, begin + 1000) };
  }

  get following(): boolean {
    return this.status.live && !this.state.view;
  }

  get view(): Range {
    const { bounds } = this;

    if (this.state.view) return this.state.view;
    if (!this.following) return bounds;
    return confined({ begin: bounds.end - this.followedNs, end: bounds.end }, bounds);
  }

  seconds(time: Time): string {
    return seconds(this.origin, time);
  }

  update(patch: Partial<State>, change: Change = "step"): void {
    const before = formatState(this.state);

    this.state = { ...this.state, ...patch };
    const after = formatState(this.state);
    if (after !== before) this.history.record(after, change);
    this.changed();
  }

  setView(view: Range, change: Change = "gesture"): void {
    this.update({ view: confined(view, this.bounds) }, change);
  }

  /** Following resumes at the zoom that the user has chosen meanwhile. */
  toggleFollowing(): void {
    if (!this.status.live) return;
    if (this.state.view) this.followedNs = length(this.state.view);
    this.update({ view: this.following ? this.view : null });
  }

  /** To be called after setting any field other than `state`. */
  changed(): void {
    for (const watcher of this.watchers) watcher();
  }

  onChange(action: () => void): void {
    this.watchers.push(action);
    action();
  }

  /** Runs `action` now, and whenever what `inputs` returns has changed in value. */
  watch(inputs: () => unknown, action: () => void): void {
    let seen: string | null = null;

    this.onChange(() => {
      const now = JSON.stringify(inputs());

      if (now === seen) return;
      seen = now;
      action();
    });
  }
}
