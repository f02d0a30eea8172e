/* What several panels are made of. */

import type { App } from "../app";
import { type Answer, Latest, type Request, type RequestError, type Route } from "../client";
import { button, byId, byIdAs, type Child, element } from "../dom";
import { duration } from "../format";
import { type State, TEXTS } from "../state";
import { length } from "../viewport";

export function message(...children: Child[]): HTMLElement {
  return element("div", "message", ...children);
}

export function failureMessage(error: RequestError, retry: () => void): HTMLElement {
  const made = element("div", "message failed", error.message);

  made.setAttribute("role", "alert");
  if (error.advice) made.append(element("pre", "", error.advice));
  if (!error.isFinal) made.append(button("Try again", retry));
  return made;
}

export function progressMessage(text: string, done: number): HTMLElement {
  const bar = element("progress");

  bar.value = done;
  return message(text, bar);
}

/** Fills a box with the answer to a request, or with how it is getting on, or why it failed. */
export class Loader<R extends Route> {
  private readonly request: Latest<R>;
  private asked = "";

  constructor(
    route: R,
    private readonly box: HTMLElement,
    private readonly render: (answer: Answer<R>) => Child[],
  ) {
    this.request = new Latest(route);
  }

  /** Does nothing if that is what the box has. A new `epoch` makes the same request count as new. */
  load(request: Request<R>, epoch: unknown): void {
    const key = JSON.stringify([request, epoch]);

    if (key === this.asked) return;
    this.asked = key;
    this.box.setAttribute("aria-busy", "true");
    if (!this.box.firstChild) this.box.append(message("Reading the trace…"));
    this.request.ask(request, {
      answer: (answer) => this.finish(this.render(answer)),
      progress: (done) => this.box.replaceChildren(progressMessage("Reading the trace…", done)),
      failure: (error) => {
        const retry = (): void => {
          this.asked = "";
          this.load(request, epoch);
        };

        this.finish([failureMessage(error, retry)]);
      },
    });
  }

  /** Shows this in place of any answer. */
  show(...children: Child[]): void {
    this.request.cancel();
    this.asked = "";
    this.finish(children);
  }

  private finish(children: Child[]): void {
    this.box.setAttribute("aria-busy", "false");
    this.box.replaceChildren(...children);
  }
}

/** Ties a form's inputs to the parts of the state that they are named after. */
export function bindForm(app: App, id: string): HTMLFormElement {
  const form = byIdAs(id, HTMLFormElement);
  const fields = TEXTS.flatMap((key) => {
    const input = form.elements.namedItem(key);

    return input instanceof HTMLInputElement ? [{ key, input }] : [];
  });
  const submit = (): void => {
    const patch: Partial<State> = {};

    for (const { key, input } of fields) patch[key] = input.value.trim();
    app.update(patch);
  };

  form.autocomplete = "off";
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  for (const { key, input } of fields) {
    app.watch(
      () => app.state[key],
      () => (input.value = app.state[key]),
    );
    // The cross of a search box.
    input.addEventListener("search", submit);
  }
  return form;
}

/** Says which range a panel covers. */
export function mountScope(app: App, id: string): void {
  app.watch(
    () => app.state.range,
    () => {
      const { range } = app.state;
      const scope = byId(id);

      scope.title = range
        ? `From ${app.seconds(range.begin)}`
        : "Drag on the timeline to choose a range.";
      if (!range) {
        scope.replaceChildren("Whole trace");
        return;
      }
      const widen = button("×", () => app.update({ range: null }));
      widen.title = widen.ariaLabel = "Cover the whole trace";
      scope.replaceChildren(`Range of ${duration(length(range))}`, widen);
    },
  );
}

/** Makes a row of a table act like a button. */
export function onActivate(row: HTMLElement, action: () => void): void {
  row.tabIndex = 0;
  row.addEventListener("click", action);
  row.addEventListener("keydown", (event) => {
    if (event.target !== row) return;
    const neighbours: Record<string, Element | null> = {
      ArrowUp: row.previousElementSibling,
      ArrowDown: row.nextElementSibling,
    };
    const neighbour = neighbours[event.key];

    if (event.key === "Enter") action();
    else if (neighbour instanceof HTMLElement) neighbour.focus();
    else return;
    event.preventDefault();
  });
}

export function meter(share: number): HTMLElement {
  const made = element("span", "meter");

  made.style.width = share > 0 ? `max(1px, ${share * 100}%)` : "0";
  return made;
}
