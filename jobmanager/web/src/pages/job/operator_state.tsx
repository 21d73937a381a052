// The tables of an operator's state, which are read by a query in a session of their own.

import type { JSX, TargetedSubmitEvent } from "preact";
import { useState } from "preact/hooks";
import { jobPath, type Job, type StateTable, type Vertex } from "../../api/cluster";
import { quoteName, quoteText, Session, type Row } from "../../api/gateway";
import { problemOf, type Problem } from "../../api/http";
import { countOf, moment } from "../../ui/format";
import { usePolled } from "../../ui/hooks";
import { Card, Notice, Table, textOf } from "../../ui/parts";

const SHOWN_ROWS = 100;

interface Answer {
  rows?: Row[];
  askedAt?: number;
  problem?: Problem;
}

/** A column of the key whose field is empty may have any value. */
function queryOf(table: StateTable, form: FormData): string {
  const conditions = table.columns.flatMap(({ name, type }, index) => {
    const value = table.key.includes(index) ? textOf(form, String(index)) : "";
    return value === "" ? [] : [`${quoteName(name)} = CAST(${quoteText(value)} AS ${type})`];
  });
  return `SELECT * FROM ${quoteName(table.name)} WHERE ${["TRUE", ...conditions].join(" AND ")} LIMIT ${SHOWN_ROWS}`;
}

async function ask(jobId: string, query: string): Promise<Row[]> {
  const session = new Session(() => undefined);
  try {
    await session.rowsOf("SET 'execution.runtime-mode' = 'batch'");
    await session.rowsOf(`CREATE CATALOG state WITH ('type' = 'state', 'job' = ${quoteText(jobId)})`);
    await session.rowsOf("USE CATALOG state");
    return await session.rowsOf(query);
  } finally {
    session.close();
  }
}

function TableOfState({ jobId, table }: { jobId: string; table: StateTable }): JSX.Element {
  const [{ rows, askedAt, problem }, setAnswer] = useState<Answer>({});
  const [isAsking, setAsking] = useState(false);
  const submit = (event: TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    if (isAsking) return;
    setAsking(true);
    void ask(jobId, queryOf(table, new FormData(event.currentTarget)))
      .then(
        (found) => setAnswer({ rows: found, askedAt: Date.now() }),
        (error: unknown) => setAnswer({ problem: problemOf(error) }),
      )
      .finally(() => setAsking(false));
  };
  const amount = rows?.length === SHOWN_ROWS ? `The first ${SHOWN_ROWS} rows` : countOf(rows?.length ?? 0, "row");
  return (
    <Card
      title={`State: ${table.name}`}
      aside={askedAt && `${amount}, as of the last checkpoint before ${moment(askedAt)}`}
    >
      <form class="row state-lookup" onSubmit={submit}>
        {table.key.map((index) => (
          <label class="row">
            {table.columns[index]?.name} <input name={String(index)} placeholder="Any" />
          </label>
        ))}
        <button aria-busy={isAsking}>{isAsking ? "Reading…" : "Show rows"}</button>
      </form>
      <Notice tone="bad" problem={problem} />
      {rows && (
        <div class="rows state-rows">
          <Table
            items={rows}
            columns={table.columns.map(({ name }, index) => ({
              title: name,
              cell: (row: Row) => row[index] ?? <span class="muted">NULL</span>,
            }))}
          />
        </div>
      )}
    </Card>
  );
}

export function OperatorState({ job, vertex }: { job: Job; vertex: Vertex }): JSX.Element {
  const hasCheckpoint = job.millrace.checkpoints.counts.completed > 0;
  const { data } = usePolled<{ tables: StateTable[] }>(hasCheckpoint ? `${jobPath(job.jid)}/state` : undefined, 30_000);
  return (
    <>
      {data?.tables
        .filter((table) => table.vertex === vertex.id)
        .map((table) => (
          <TableOfState key={table.name} jobId={job.jid} table={table} />
        ))}
    </>
  );
}
