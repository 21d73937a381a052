// Calls the job manager. Paths are relative, so that the console also works under a proxy's prefix.

/** Lines and columns count from 1, and the end is exclusive. */
export interface Position {
  line: number;
  column: number;
  endLine: number;
  endColumn: number;
}

export interface Problem {
  message: string;
  hint?: string;
  position?: Position;
  /** The option that is at fault. A table's options are checked when it is first used. */
  option?: { table: string; key: string };
}

export class ApiError extends Error {
  /** `status` is 0 if there was no answer. */
  constructor(
    readonly status: number,
    readonly problem: Problem,
  ) {
    super(problem.message);
  }
}

export function problemOf(error: unknown): Problem {
  if (!(error instanceof ApiError)) return { message: String(error) };
  // A message quotes its line with a caret, for terminals. The editor marks the place itself.
  const { message, position } = error.problem;
  return { ...error.problem, message: position ? message.replace(/\n +line \d+:.*$/s, "") : message };
}

// The token lasts as long as the tab. It is no cookie, so another site's page cannot have it sent.
const TOKEN_KEY = "millrace.token";

/** Sent to the window when the job manager wants a token, or another one. */
export const TOKEN_REFUSED = "millrace:token-refused";

export function hasToken(): boolean {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

export function setToken(token: string | null): void {
  if (token === null) sessionStorage.removeItem(TOKEN_KEY);
  else sessionStorage.setItem(TOKEN_KEY, token);
}

// A job manager that is frozen keeps its connections open, so a request needs an end of its own.
const READ_TIMEOUT_MILLIS = 4000;
const CHANGE_TIMEOUT_MILLIS = 120_000;

export async function call<Answer>(
  method: string,
  path: string,
  body?: object,
  options?: RequestInit,
): Promise<Answer> {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const timeout = AbortSignal.timeout(method === "GET" ? READ_TIMEOUT_MILLIS : CHANGE_TIMEOUT_MILLIS);
  const throwUnanswered = (): never => {
    throw new ApiError(0, { message: "the job manager does not answer" });
  };
  const response = await fetch(path, {
    ...options,
    method,
    signal: options?.signal ? AbortSignal.any([options.signal, timeout]) : timeout,
    cache: "no-store",
    headers: { "Content-Type": "application/json", ...(token === null ? {} : { Authorization: `Bearer ${token}` }) },
    body: body && JSON.stringify(body),
  }).catch(throwUnanswered);
  if (response.ok) return (await response.json().catch(throwUnanswered)) as Answer;
  if (response.status === 401) window.dispatchEvent(new Event(TOKEN_REFUSED));
  const refusal = (await response.json().catch(() => ({}))) as { errors?: string[]; millrace?: Problem };
  throw new ApiError(
    response.status,
    refusal.millrace ?? { message: refusal.errors?.[0] ?? `the server answered with status ${response.status}` },
  );
}

export function pause(millis: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, millis));
}
