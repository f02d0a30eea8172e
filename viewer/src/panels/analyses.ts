/* The analyses of the selected range. */

import { ANALYSES, type Analysis, type Table } from "../api";
import type { App } from "../app";
import { byId, type Child, choice, element } from "../dom";
import { count } from "../format";
import type { AnalysisName } from "../state";
import { bindForm, Loader, message, mountScope } from "./parts";
import { TableView } from "./table";

const OPTIONS = ["by", "threshold", "span", "match", "syscall", "field"] as const;
type Option = (typeof OPTIONS)[number];

const COMMON: Option[] = ["by", "threshold"];
const KINDS: Record<AnalysisName, { title: string; options: readonly Option[] }> = {
  sched: { title: "Scheduling", options: COMMON },
  vcpus: { title: "vCPUs", options: COMMON },
  exits: { title: "VM exits", options: COMMON },
  syscalls: { title: "System calls", options: COMMON },
  irqs: { title: "Interrupts", options: COMMON },
  io: { title: "Block I/O", options: COMMON },
  spans: { title: "Spans", options: [...COMMON, "span", "match"] },
  hist: { title: "Histogram", options: OPTIONS },
};
const TABLE_TITLES = new Map([
  ["rows", "Summary"],
  ["slow", "Slowest"],
  ["unfinished", "Unfinished"],
]);
const HIST_HINT = "Name a span, a system call or a field above, to chart its durations or values.";

function chosen(app: App): AnalysisName {
  const { all } = app.tree;
  const onlyVcpus =
    all.some(({ kind }) => kind === "vcpu") && !all.some(({ kind }) => kind === "thread");

  return app.state.analysis ?? (onlyVcpus ? "vcpus" : "sched");
}

function tableTitle({ key, title, total }: Table): string {
  return `${TABLE_TITLES.get(key ?? "") ?? title?.replace(/:$/, "") ?? key ?? ""} (${count(total)})`;
}

function render(app: App, analysis: Analysis): Child[] {
  const tables = analysis.tables.filter((table) => table.rows.length);
  const choices = element("span", "choices");
  const holder = element("div", "", message("There is nothing of this kind in the range."));
  const aside = element("aside");
  const show = (table: Table, index: number): void => {
    [...choices.children].forEach((made, i) =>
      made.setAttribute("aria-pressed", String(i === index)),
    );
    holder.replaceChildren(new TableView(app, table, aside).element);
  };
  const prose = (text: string): Child => text.trim() && element("pre", "", text.trim());

  choices.append(...tables.map((table, i) => choice(tableTitle(table), () => show(table, i))));
  choices.hidden = tables.length < 2;
  if (tables[0]) show(tables[0], 0);
  const notes = prose([analysis.footer, ...analysis.notes].join("\n"));
  return [element("div", "main", prose(analysis.lead), choices, holder, notes), aside];
}

function mountToolbar(app: App): void {
  const form = bindForm(app, "analyses-form");

  mountScope(app, "analyses-scope");
  for (const name of ANALYSES) {
    // The keys of --by differ among analyses.
    const opener = choice(KINDS[name].title, () => app.update({ analysis: name, by: "" }));

    byId("analysis-names").append(opener);
    app.watch(
      () => [app.state.analysis, app.tree.version],
      () => {
        opener.setAttribute("aria-pressed", String(name === chosen(app)));
      },
    );
  }
  app.watch(
    () => app.state.analysis,
    () => {
      for (const input of form.querySelectorAll("input"))
        input.hidden =
          input.name !== "only" && !KINDS[chosen(app)].options.includes(input.name as Option);
    },
  );
}

export function mountAnalyses(app: App): void {
  const loader = new Loader("analysis", byId("analysis"), (analysis) => render(app, analysis));

  mountToolbar(app);
  app.onChange(() => {
    const { state } = app;

    if (state.tab !== "analyses" || app.tree.version < 0) return;
    const name = chosen(app);
    const options = Object.fromEntries(KINDS[name].options.map((key) => [key, state[key]]));

    if (name === "hist" && !state.span && !state.syscall && !state.field)
      loader.show(message(HIST_HINT));
    else loader.load({ name, ...state.range, filter: state.only, ...options }, app.attempt);
  });
}
