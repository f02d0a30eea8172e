/* Puts the page together. */

import { App } from "./app";
import { ask } from "./client";
import { showFailure } from "./failure";
import { mountHeader } from "./header";
import { mountKeys } from "./keys";
import { mountLegend } from "./legend";
import { mountAnalyses } from "./panels/analyses";
import { mountEvents } from "./panels/events";
import { mountFindings } from "./panels/findings";
import { mountFlame } from "./panels/flame";
import { mountPanel } from "./panels/panel";
import { mountWhy } from "./panels/why";
import { poll } from "./poll";
import { mountTheme, preferredTheme } from "./theme";
import { mountTrackKeys } from "./timeline/keys";
import { mountOverview } from "./timeline/overview";
import { mountPointer } from "./timeline/pointer";
import { Timeline } from "./timeline/timeline";

async function start(): Promise<void> {
  document.documentElement.dataset.theme = preferredTheme();
  const app = new App(await ask("status", {}));

  mountTheme(app);
  mountHeader(app);
  mountLegend(app);
  mountOverview(app);

  const timeline = new Timeline(app);
  mountPointer(app, timeline);
  mountTrackKeys(app, timeline);
  mountKeys(app, timeline);

  mountPanel(app);
  mountFindings(app);
  mountEvents(app);
  mountAnalyses(app);
  mountFlame(app);
  mountWhy(app);
  await poll(app);
}

start().catch((error: unknown) => showFailure(error, () => location.reload()));
