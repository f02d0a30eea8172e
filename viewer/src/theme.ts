/* Light or dark: the system's choice, until the user makes one. */

import type { App } from "./app";
import { byId } from "./dom";

const KEY = "weft-theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** Storage throws where the user has blocked it. */
function withStorage<T>(action: (storage: Storage) => T): T | null {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

export function preferredTheme(): string {
  return withStorage((storage) => storage.getItem(KEY)) ?? (prefersDark.matches ? "dark" : "light");
}

function apply(app: App, theme: string): void {
  document.documentElement.dataset.theme = app.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light" : "Dark";
  app.changed();
}

export function toggleTheme(app: App): void {
  const theme = app.theme === "dark" ? "light" : "dark";

  withStorage((storage) => storage.setItem(KEY, theme));
  apply(app, theme);
}

export function mountTheme(app: App): void {
  apply(app, preferredTheme());
  prefersDark.addEventListener("change", () => apply(app, preferredTheme()));
  byId("theme").addEventListener("click", () => toggleTheme(app));
}
