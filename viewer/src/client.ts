/* Requests to the server. */

import type { Failure, Pending, Routes } from "./api";

export type Route = keyof Routes;
export type Request<R extends Route> = Routes[R]["request"];
export type Answer<R extends Route> = Routes[R]["answer"];

const TOKEN = new URLSearchParams(location.search).get("token") ?? "";
const UNREACHABLE = "The server does not answer. Is weft view still running, and any tunnel open?";
const FORBIDDEN = "The server refused this address. Open the one that weft view printed, whole.";

export class RequestError extends Error {
  constructor(
    message: string,
    readonly advice = "",
    /** The server has answered, and would say the same again. */
    readonly isFinal = false,
  ) {
    super(message);
  }
}

export function asRequestError(error: unknown): RequestError {
  return error instanceof RequestError ? error : new RequestError(String(error));
}

function address(route: Route, request: object): string {
  const query = new URLSearchParams({ token: TOKEN });

  for (const [key, value] of Object.entries(request))
    if (value !== undefined && value !== "") query.set(key, String(value));
  return `/api/${route}?${query.toString()}`;
}

async function fetchJson(url: string, signal?: AbortSignal): Promise<object> {
  const response = await fetch(url, { signal }).catch(() => {
    throw new RequestError(UNREACHABLE);
  });
  if (response.status === 403) throw new RequestError(FORBIDDEN);

  const body = (await response.json().catch(() => null)) as Partial<Failure> | null;
  if (body?.error) throw new RequestError(body.error, body.advice, true);
  if (!body || !response.ok)
    throw new RequestError(`The server's answer cannot be read (status ${response.status}).`);
  return body;
}

export async function ask<R extends Route>(
  route: R,
  request: Request<R>,
  signal?: AbortSignal,
  progress?: (done: number) => void,
): Promise<Answer<R>> {
  for (;;) {
    const body = await fetchJson(address(route, request), signal);

    signal?.throwIfAborted();
    if (!("pending" in body)) return body as Answer<R>;
    progress?.((body as Pending).progress);
  }
}

export interface Receiver<R extends Route> {
  answer(answer: Answer<R>): void;
  failure(error: RequestError): void;
  progress?(done: number): void;
}

/** A question that replaces the one before it, whose answer is then never delivered. */
export class Latest<R extends Route> {
  private current: AbortController | null = null;

  constructor(private readonly route: R) {}

  get busy(): boolean {
    return this.current !== null;
  }

  cancel(): void {
    this.current?.abort();
    this.current = null;
  }

  ask(request: Request<R>, receiver: Receiver<R>): void {
    this.cancel();
    this.current = new AbortController();
    const { signal } = this.current;
    const deliver = (action: () => void): void => {
      if (signal.aborted) return;
      this.current = null;
      action();
    };

    ask(this.route, request, signal, (done) => receiver.progress?.(done)).then(
      (answer) => deliver(() => receiver.answer(answer)),
      (error: unknown) => deliver(() => receiver.failure(asRequestError(error))),
    );
  }
}
