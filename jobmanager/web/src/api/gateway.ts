// Runs SQL through Flink's SQL Gateway protocol.

import { ApiError, call, pause } from "./http";

export interface Statement {
  text: string;
  firstLine: number;
}

export interface Column {
  name: string;
  logicalType: { type: string };
}

export type Row = (string | null)[];

export interface Change {
  kind: "INSERT" | "UPDATE_BEFORE" | "UPDATE_AFTER" | "DELETE";
  fields: Row;
}

export interface SortKey {
  /** Null if the query does not select it. */
  column: number | null;
  descending: boolean;
  nullsLast: boolean;
}

export interface Page {
  resultType: "NOT_READY" | "PAYLOAD" | "EOS";
  resultKind?: "SUCCESS" | "SUCCESS_WITH_CONTENT";
  isQueryResult?: boolean;
  jobID?: string;
  nextResultUri?: string;
  results?: { columns: Column[]; data: Change[] };
  millrace?: { warnings: string[]; order?: SortKey[] };
}

const HEARTBEAT_MILLIS = 30_000;
const LONGEST_OUTAGE_MILLIS = 60_000;

/** For a request that may be repeated. */
async function throughOutage<Answer>(request: () => Promise<Answer>, signal?: AbortSignal): Promise<Answer> {
  for (const end = Date.now() + LONGEST_OUTAGE_MILLIS; ; await pause(300)) {
    try {
      return await request();
    } catch (error) {
      if (!(error instanceof ApiError) || error.status !== 0 || signal?.aborted || Date.now() > end) throw error;
    }
  }
}

export async function splitScript(script: string): Promise<Statement[]> {
  return (await call<{ statements: Statement[] }>("POST", "v2/split-script", { script })).statements;
}

export function quoteName(name: string): string {
  return "`" + name.replaceAll("`", "``") + "`";
}

export function quoteText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

export function isNumeric({ logicalType }: Column): boolean {
  return ["TINYINT", "SMALLINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL"].includes(logicalType.type);
}

/** A session that opens on first use, and again after it has been closed or lost. */
export class Session {
  private path?: Promise<string>;
  private heartbeat?: number;

  /** `onLost` is called when the job manager no longer knows the session, whose tables are then gone. */
  constructor(private readonly onLost: () => void) {}

  /** Also cancels its queries. It works while the page is being left. */
  close(): void {
    this.path?.then((path) => call("DELETE", path, undefined, { keepalive: true })).catch(() => undefined);
    this.forget();
  }

  /** Gives each page that has content. To stop reading, or to abort the signal, cancels a query. */
  async *execute(statement: Statement, signal?: AbortSignal): AsyncGenerator<Page> {
    const { operationHandle } = await this.post<{ operationHandle: string }>("statements", {
      statement: statement.text,
      millrace: { firstLine: statement.firstLine },
    });
    const operation = `${await this.open()}/operations/${operationHandle}`;
    try {
      for (let next: string | undefined = `${operation}/result/0?rowFormat=MILLRACE_TEXT`; next;) {
        const path: string = next;
        const page: Page = await throughOutage(() => call<Page>("GET", path, undefined, { signal }), signal);
        if (page.resultType !== "NOT_READY") yield page;
        next = page.nextResultUri?.replace(/^\//, "");
      }
    } finally {
      void throughOutage(() => call("DELETE", `${operation}/close`)).catch(() => undefined);
    }
  }

  /** For a statement with few rows, such as SHOW. */
  async rowsOf(text: string): Promise<Row[]> {
    const rows: Row[] = [];
    for await (const page of this.execute({ text, firstLine: 1 })) {
      for (const change of page.results?.data ?? []) rows.push(change.fields);
    }
    return rows;
  }

  async complete(statement: string, position: number): Promise<string[]> {
    return (await this.post<{ candidates: string[] }>("complete-statement", { statement, position })).candidates;
  }

  private open(): Promise<string> {
    this.path ??= call<{ sessionHandle: string }>("POST", "v2/sessions", { sessionName: "console" }).then(
      ({ sessionHandle }) => {
        this.heartbeat = setInterval(() => void this.post("heartbeat", {}).catch(() => undefined), HEARTBEAT_MILLIS);
        return `v2/sessions/${sessionHandle}`;
      },
      (error: unknown) => {
        this.forget();
        throw error;
      },
    );
    return this.path;
  }

  private forget(): void {
    clearInterval(this.heartbeat);
    this.path = undefined;
  }

  private async post<Answer>(route: string, body: object): Promise<Answer> {
    const opened = this.open();
    try {
      return await call<Answer>("POST", `${await opened}/${route}`, body);
    } catch (error) {
      if (!(error instanceof ApiError) || error.status !== 404) throw error;
      if (this.path === opened) {
        this.forget();
        this.onLost();
      }
      return call<Answer>("POST", `${await this.open()}/${route}`, body);
    }
  }
}
