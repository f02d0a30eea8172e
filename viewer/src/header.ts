/* The bar at the top: sources, progress, notes, and the buttons. */

import { go, showWhole } from "./actions";
import type { Source } from "./api";
import type { App } from "./app";
import { byId, byIdAs, element } from "./dom";
import { duration, plural } from "./format";
import { hasBars } from "./tree";
import { matches } from "./timeline/rows";

function fileName(source: Source): string {
  return source.path.split("/").filter(Boolean).at(-1) ?? source.path;
}

function sourceChip(source: Source, index: number): HTMLElement {
  const chip = element("span", "", fileName(source));

  chip.title = [source.path, source.format, source.machine].filter(Boolean).join("\n");
  if (index && source.method) {
    chip.title += `\nIts clock is related by the method "${source.method}".`;
    if (source.error_ns) chip.append(element("span", "muted", ` ±${duration(source.error_ns)}`));
  }
  return chip;
}

function mountStatus(app: App): void {
  app.watch(
    () => app.status.sources,
    () => {
      byId("sources").replaceChildren(...app.status.sources.map(sourceChip));
      document.title = `${app.status.sources.map(fileName).join(", ")} · Weft`;
    },
  );

  const indexed = (): number | null =>
    app.status.indexing && !app.status.live ? Math.floor(app.status.progress * 100) : null;
  app.watch(indexed, () => {
    const done = indexed();

    byId("progress").textContent = done === null ? "" : `Indexing, ${done}%`;
  });
}

function mountNotes(app: App): void {
  const opener = byId("notes-button");

  opener.addEventListener("click", () => byIdAs("notes", HTMLDialogElement).showModal());
  app.watch(
    () => app.status.notes,
    () => {
      const { notes } = app.status;
      const warnings = notes.filter((note) => note.level !== "note").length;

      opener.hidden = !notes.length;
      opener.classList.toggle("warning", warnings > 0);
      opener.textContent = warnings ? plural(warnings, "warning") : plural(notes.length, "note");
      byId("note-list").replaceChildren(...notes.map((note) => element("li", "", note.text)));
    },
  );
}

function mountFollow(app: App): void {
  const follow = byId("follow");

  follow.title = "Pause or follow the live source (L)";
  follow.addEventListener("click", () => app.toggleFollowing());
  app.watch(
    () => [app.status.live, app.following],
    () => {
      follow.hidden = !app.status.live;
      follow.textContent = app.following ? "Pause" : "Follow";
      follow.classList.toggle("primary", !app.following);
    },
  );
}

function mountFind(app: App): void {
  const find = byIdAs("find", HTMLInputElement);

  find.addEventListener("input", () => app.update({ find: find.value, top: 0 }, "gesture"));
  find.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    const first = app.tree.all.find((track) => hasBars(track) && matches(track, find.value));

    if (first) go(app, { track: first.id }, "detail");
    byId("timeline").focus();
  });
  app.watch(
    () => app.state.find,
    () => (find.value = app.state.find),
  );
}

function mountFoldAll(app: App): void {
  const foldAll = byId("fold-all");

  foldAll.addEventListener("click", () => app.update({ compact: !app.state.compact, toggled: [] }));
  app.watch(
    () => [app.state.compact, app.tree.version],
    () => {
      const { tree } = app;

      foldAll.textContent = app.state.compact ? "Unfold processes" : "Fold processes";
      foldAll.hidden = !tree.all.some(
        (track) => track.kind === "process" && tree.children(track.id).length > 1,
      );
    },
  );
}

export function showHelp(): void {
  byIdAs("help", HTMLDialogElement).showModal();
}

export function mountHeader(app: App): void {
  mountStatus(app);
  mountNotes(app);
  mountFollow(app);
  mountFind(app);
  mountFoldAll(app);
  byId("whole").addEventListener("click", () => showWhole(app));
  byId("help-button").addEventListener("click", showHelp);
}
