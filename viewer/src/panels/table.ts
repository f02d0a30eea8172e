/* A sortable table, with the histogram of its chosen row beside it. */

import { go, goingTo, linkTo } from "../actions";
import type { Cell, Column, Table } from "../api";
import type { App } from "../app";
import { button, element } from "../dom";
import { count } from "../format";
import { cellText, histogram, isNumeric, isTable, sparkline } from "./cells";
import { meter, onActivate } from "./parts";

const PAGE_ROWS = 100;
const collator = new Intl.Collator("en", { numeric: true });

export class TableView {
  readonly element = element("div");
  private readonly body = element("tbody");
  private readonly headings = new Map<number, HTMLElement>();
  private readonly more = element("div", "message");
  /** Indexes of the columns to show, and of the rows in their present order. */
  private readonly columns: number[];
  private readonly order: number[];
  private readonly chartColumn: number;
  private shown = PAGE_ROWS;
  private chosen = 0;

  constructor(
    private readonly app: App,
    private readonly table: Table,
    private readonly aside: HTMLElement,
  ) {
    const isShown = ({ title, type }: Column): boolean => title !== null || type === "chart";
    const head = element("tr");

    this.columns = table.columns.flatMap((column, i) => (isShown(column) ? [i] : []));
    this.chartColumn = table.columns.findIndex(({ type }) => type === "chart");
    this.order = table.rows.map((_, i) => i);
    table.columns.forEach((column, i) => {
      if (isShown(column)) head.append(this.heading(column, i));
    });
    head.append(element("th"));
    this.element.append(element("table", "", element("thead", "", head), this.body), this.more);
    this.fill();
    this.showHistogram();
  }

  private heading(column: Column, index: number): HTMLElement {
    if (column.type === "chart") return element("th", "", "Histogram");
    const sorter = button(column.title ?? "", () => this.sort(column, index));
    const heading = element("th", isNumeric(column) ? "number" : "", sorter);

    this.headings.set(index, heading);
    return heading;
  }

  /** Amounts start with the largest, and the rest with the first. Empty cells are always last. */
  private sort(column: Column, index: number): void {
    const before = this.headings.get(index)?.getAttribute("aria-sort");
    const isAmount = isNumeric(column) && column.type !== "id" && column.type !== "time";
    const falls = before ? before === "ascending" : isAmount;
    const text = (cell: Cell): string => cellText(this.app, cell, column);

    this.order.sort((i, j) => {
      const a = this.table.rows[i]?.[index] ?? null;
      const b = this.table.rows[j]?.[index] ?? null;

      if (a === null || b === null) return Number(a === null) - Number(b === null);
      const rise =
        typeof a === "number" && typeof b === "number" ? a - b : collator.compare(text(a), text(b));
      return falls ? -rise : rise;
    });
    for (const heading of this.headings.values()) heading.removeAttribute("aria-sort");
    this.headings.get(index)?.setAttribute("aria-sort", falls ? "descending" : "ascending");
    this.fill();
  }

  private fill(): void {
    const { rows, total } = this.table;
    const showMore = (): void => {
      this.shown *= 4;
      this.fill();
    };

    this.body.replaceChildren(...this.order.slice(0, this.shown).map((i) => this.row(i)));
    this.more.replaceChildren(
      rows.length > this.shown ? button(`Show more of ${count(rows.length)} rows`, showMore) : "",
      total > rows.length
        ? ` Only the first ${count(rows.length)} of ${count(total)} are here.`
        : "",
    );
    this.more.hidden = !this.more.textContent;
  }

  private cell(cell: Cell | undefined, column: Column): HTMLElement {
    if (column.type === "chart") return element("td", "", isTable(cell) ? sparkline(cell) : "");
    if (column.type === "bar") return element("td", "", meter(typeof cell === "number" ? cell : 0));
    const made = element("td", isNumeric(column) ? "number" : "", cellText(this.app, cell, column));

    if (!isNumeric(column)) made.title = made.textContent;
    return made;
  }

  /** A click shows a row's histogram. A row without one is a single item, and the click goes there. */
  private row(index: number): HTMLElement {
    const { app, table } = this;
    const cells = table.rows[index] ?? [];
    const link = table.links?.[index];
    const hasChart = this.chartColumn >= 0;
    const row = element("tr", hasChart && index === this.chosen ? "chosen" : "");
    const last = element("td", "link");

    for (const i of this.columns)
      if (table.columns[i]) row.append(this.cell(cells[i], table.columns[i]));
    if (link)
      last
        .appendChild(linkTo(app, () => goingTo(app, link)))
        .append(hasChart ? "Longest →" : "Show →");
    row.append(last);
    onActivate(row, () => {
      this.body.querySelector(".chosen")?.classList.remove("chosen");
      row.classList.add("chosen");
      this.chosen = index;
      this.showHistogram();
      if (link && !hasChart) go(app, goingTo(app, link));
    });
    return row;
  }

  private showHistogram(): void {
    const chart = this.table.rows[this.chosen]?.[this.chartColumn];

    this.aside.replaceChildren();
    if (!isTable(chart)) return;
    const title = chart.title?.replace(/:$/, "") ?? "Histogram";
    this.aside.append(element("h3", "", title), histogram(this.app, chart));
  }
}
