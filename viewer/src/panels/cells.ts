/* The cells of the server's tables, as text and as histograms. */

import type { Cell, Column, ColumnType, Table } from "../api";
import type { App } from "../app";
import { element } from "../dom";
import { bytes, count, duration, percent } from "../format";
import { meter } from "./parts";

const MAX_LISTED = 3;

export function isTable(cell: Cell | undefined): cell is Table {
  return typeof cell === "object" && cell !== null;
}

export function isNumeric({ type }: Column): boolean {
  return !["text", "flag", "list", "chart", "bar"].includes(type);
}

function numberText(app: App, value: number, type: ColumnType): string {
  switch (type) {
    case "duration":
      return duration(value);
    case "time":
      return app.seconds(value);
    case "bytes":
      return bytes(value);
    case "share":
      return percent(value);
    case "count":
    case "real":
      return count(value);
    default:
      return String(value);
  }
}

/** The cells of a row that are meant for people, other than bars. */
function rowTexts(app: App, table: Table, row: Cell[]): string[] {
  return table.columns.flatMap((column, i) =>
    column.title === null || column.type === "bar" ? [] : [cellText(app, row[i], column)],
  );
}

export function cellText(app: App, cell: Cell | undefined, column: Column): string {
  if (cell === null || cell === undefined) return "";
  if (typeof cell === "number") return numberText(app, cell, column.type);
  if (typeof cell === "boolean") return cell ? "yes" : "no";
  if (typeof cell === "string") return cell;

  const listed = cell.rows.slice(0, MAX_LISTED);
  const texts = listed.map((row) => rowTexts(app, cell, row).filter(Boolean).join(" "));
  return [...texts, ...(cell.total > MAX_LISTED ? ["…"] : [])].join(", ");
}

function barLengths(chart: Table): number[] {
  const column = chart.columns.findIndex(({ type }) => type === "bar");

  return chart.rows.map((row) => (typeof row[column] === "number" ? row[column] : 0));
}

/** A histogram small enough for a cell. */
export function sparkline(chart: Table): HTMLElement {
  const bars = barLengths(chart).map((share) => {
    const bar = element("span");

    bar.style.height = share ? `max(1px, ${share * 100}%)` : "0";
    return bar;
  });

  return element("span", "spark", ...bars);
}

export function histogram(app: App, chart: Table): HTMLElement {
  const lengths = barLengths(chart);
  const lines = chart.rows.flatMap((row, i) => {
    const texts = rowTexts(app, chart, row);
    const amount = texts.pop() ?? "";

    return [
      element("span", "number muted", texts.filter(Boolean).join(" – ")),
      meter(lengths[i] ?? 0),
      element("span", "number", amount),
    ];
  });

  return element("div", "histogram", ...lines);
}
