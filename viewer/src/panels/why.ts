/* The ranked causes. The timeline draws the path, which is fetched here. */

import { go, goingTo } from "../actions";
import type { Cause, Why } from "../api";
import type { App } from "../app";
import { byId, type Child, element } from "../dom";
import { count, duration, percent } from "../format";
import { CAUSE_LOOKS } from "../looks";
import { Loader, message, meter, onActivate } from "./parts";

const MAX_CAUSES = 200;
const HEADINGS = [
  ["Time", "number"],
  ["Share", "number"],
  ["", ""],
  ["Thread", ""],
  ["Cause", ""],
  ["Times", "number"],
] as const;
const HINT =
  "Click a bar or a span, or drag along a thread or a vCPU, and press Why? " +
  "The answer follows the wait through other threads, and from a guest into its host.";

function causeRow(app: App, cause: Cause): HTMLElement {
  const look = CAUSE_LOOKS[cause.state];
  const bar = meter(cause.share);
  const row = element(
    "tr",
    "",
    element("td", "number", duration(cause.total_ns)),
    element("td", "number", percent(cause.share)),
    element("td", "", bar),
    element("td", "", cause.who),
    element("td", "", cause.what, element("span", "muted", cause.uncertain ? " (uncertain)" : "")),
    element("td", "number", count(cause.count)),
  );

  bar.style.backgroundColor = `var(--${look.colour})`;
  row.title = "Go to the longest";
  onActivate(row, () => go(app, goingTo(app, cause.longest)));
  return row;
}

function render(app: App, why: Why): Child[] {
  const headings = HEADINGS.map(([title, className]) => element("th", className, title));
  const rest = why.causes.length - MAX_CAUSES;

  return [
    element("h2", "", why.answer),
    element(
      "table",
      "",
      element("thead", "", element("tr", "", ...headings)),
      element("tbody", "", ...why.causes.slice(0, MAX_CAUSES).map((cause) => causeRow(app, cause))),
    ),
    element("pre", "", rest > 0 ? `… and ${count(rest)} smaller causes\n` : "", why.footer),
  ];
}

export function mountWhy(app: App): void {
  const loader = new Loader("why", byId("why"), (answer) => {
    app.path = app.state.why && { question: app.state.why, answer };
    app.changed();
    return render(app, answer);
  });

  app.watch(
    () => [app.state.why, app.attempt],
    () => {
      if (app.state.why) loader.load(app.state.why, app.attempt);
      else loader.show(message(HINT));
      app.path = null;
      app.changed();
    },
  );
}
