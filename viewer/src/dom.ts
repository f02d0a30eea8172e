/* Building elements. A string only ever becomes a text node, so a trace cannot inject markup. */

export type Child = Node | string;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);

  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function button(text: string, action: () => void, className = ""): HTMLButtonElement {
  const made = element("button", className, text);

  made.type = "button";
  made.addEventListener("click", action);
  return made;
}

/** One of a row of buttons, of which one is pressed. */
export function choice(text: string, action: () => void, pressed = false): HTMLButtonElement {
  const made = button(text, action);

  made.setAttribute("aria-pressed", String(pressed));
  return made;
}

/** An element of index.html. */
export function byIdAs<T extends HTMLElement>(id: string, type: new () => T): T {
  const found = document.getElementById(id);

  if (!(found instanceof type)) throw new Error(`The page lacks #${id}.`);
  return found;
}

export function byId(id: string): HTMLElement {
  return byIdAs(id, HTMLElement);
}

/** Calls `draw` before the next frame, once however often it is asked. */
export function oncePerFrame(draw: () => void): () => void {
  let asked = false;

  return () => {
    if (asked) return;
    asked = true;
    requestAnimationFrame(() => {
      asked = false;
      draw();
    });
  };
}

export interface Drag {
  move(event: PointerEvent): void;
  end?(): void;
  /** In place of the others, if the pointer hardly moved. */
  click?(): void;
}

const DRAG_PIXELS = 4;

export function onDrag(target: HTMLElement, begin: (down: PointerEvent) => Drag): void {
  target.addEventListener("pointerdown", (down) => {
    if (down.button !== 0) return;
    const drag = begin(down);
    const listening = new AbortController();
    const options = { signal: listening.signal };
    let moved = false;

    const move = (event: PointerEvent): void => {
      const distance = Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY);

      moved ||= distance >= DRAG_PIXELS;
      if (moved) drag.move(event);
    };
    const finish = (event: PointerEvent): void => {
      listening.abort();
      if (moved) drag.end?.();
      else if (event.type === "pointerup") drag.click?.();
    };
    target.setPointerCapture(down.pointerId);
    target.addEventListener("pointermove", move, options);
    target.addEventListener("pointerup", finish, options);
    target.addEventListener("pointercancel", finish, options);
  });
}
