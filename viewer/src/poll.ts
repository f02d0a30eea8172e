/* Keeps the status and the tracks current while the index is built, or a live trace grows. */

import type { App } from "./app";
import { ask } from "./client";
import { hideFailure, showFailure } from "./failure";
import { Tree } from "./tree";

const POLL_MS = 250;
const RETRY_MS = 2000;
/* A long list of tracks is fetched less often, to leave the server and the page time to work. */
const MS_PER_TRACK = 0.2;

export function retry(app: App): void {
  app.attempt++;
  app.changed();
}

export async function poll(app: App): Promise<void> {
  let tracksDue = 0;
  let failed = false;

  for (;;) {
    try {
      const status = await ask("status", {});
      const isFinal = !status.indexing && !status.live;

      if (isFinal || (status.tracks_version !== app.tree.version && Date.now() >= tracksDue)) {
        app.tree = new Tree(await ask("tracks", {}));
        tracksDue = Date.now() + app.tree.all.length * MS_PER_TRACK;
      }
      app.status = status;
      if (failed) {
        hideFailure();
        app.attempt++;
      }
      failed = false;
      app.changed();
      if (isFinal) return;
    } catch (error) {
      failed = true;
      showFailure(error, () => retry(app));
    }
    await new Promise((resolve) => setTimeout(resolve, failed ? RETRY_MS : POLL_MS));
  }
}
