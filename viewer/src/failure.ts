/* The banner for failures that belong to no panel. */

import { asRequestError } from "./client";
import { button, byId, element } from "./dom";

export function hideFailure(): void {
  byId("failure").hidden = true;
}

export function showFailure(error: unknown, retry: () => void): void {
  const banner = byId("failure");
  const { message } = asRequestError(error);

  if (!banner.hidden && banner.firstChild?.textContent === message) return;
  banner.replaceChildren(
    element("span", "", message),
    button("Try again", () => {
      hideFailure();
      retry();
    }),
  );
  banner.hidden = false;
}
