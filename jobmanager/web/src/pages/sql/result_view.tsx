import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { jobPath, type Job } from "../../api/cluster";
import { isNumeric, type Change, type Column } from "../../api/gateway";
import { count, countOf } from "../../ui/format";
import { usePolled } from "../../ui/hooks";
import { Card, Diagnoses, Notice, Status, Table, type TableColumn } from "../../ui/parts";
import { MOST_ROWS, type Result } from "./result";
import type { Step } from "./runner";

const PAGE_ROWS = 100;
const OPERATIONS = { INSERT: "+I", UPDATE_BEFORE: "-U", UPDATE_AFTER: "+U", DELETE: "-D" };

function columnOf(column: Column, index: number): TableColumn<Change> {
  return {
    title: column.name,
    class: isNumeric(column) ? "number" : undefined,
    cell: ({ fields }) => fields[index] ?? <span class="muted">NULL</span>,
  };
}

function Rows({ result, isRunning }: { result: Result; isRunning: boolean }): JSX.Element {
  const [asChanges, setAsChanges] = useState(false);
  const [wantedPage, setPage] = useState(0);
  const items = asChanges
    ? result.changes.toReversed()
    : result.rows().map((fields): Change => ({ kind: "INSERT", fields }));
  const columns = result.columns.map(columnOf);
  if (asChanges) columns.unshift({ title: "op", cell: (change) => OPERATIONS[change.kind] });
  const pages = Math.max(1, Math.ceil(items.length / PAGE_ROWS));
  const page = Math.min(wantedPage, pages - 1);
  const isCut = asChanges ? result.changeCount > MOST_ROWS : result.hasLostRows;
  const amount = asChanges ? `${countOf(result.changeCount, "change")}, newest first` : countOf(items.length, "row");
  return (
    <>
      <div class="row result-bar">
        {result.isQuery && (
          <div class="switch" role="group" aria-label="Show as">
            <button aria-pressed={!asChanges} onClick={() => setAsChanges(false)}>
              Table
            </button>
            <button aria-pressed={asChanges} onClick={() => setAsChanges(true)}>
              Changelog
            </button>
          </div>
        )}
        <span class="muted">
          {amount}
          {isCut && `; only the newest ${count(MOST_ROWS)} are kept`}
          {!asChanges &&
            result.order.some((key) => key.column === null) &&
            "; select all that ORDER BY names to see them in order"}
        </span>
        {pages > 1 && (
          <>
            <button disabled={page === 0} onClick={() => setPage(page - 1)}>
              Previous
            </button>
            <span>
              {page + 1} of {pages}
            </span>
            <button disabled={page === pages - 1} onClick={() => setPage(page + 1)}>
              Next
            </button>
          </>
        )}
      </div>
      <div class="rows">
        <Table columns={columns} items={items.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS)} />
        {items.length === 0 && isRunning && <p class="empty">Waiting for rows…</p>}
      </div>
    </>
  );
}

/** Its start, on one line and without comment lines. */
function titleOf({ statement }: Step): string {
  return statement.text
    .replace(/^\s*--.*$/gm, "")
    .trim()
    .replace(/\s+/g, " ")
    .slice(0, 200);
}

export function StepView({ step, isShown }: { step: Step; isShown: boolean }): JSX.Element {
  const { result, problem } = step;
  const isRunning = step.state === "RUNNING";
  const isInsert = result.jobId !== undefined && !result.isQuery;
  const polled = usePolled<Job>(isShown && (isRunning || isInsert) && result.jobId ? jobPath(result.jobId) : undefined);
  const job = polled.data;
  const state = isInsert && step.state === "FINISHED" ? (job?.state ?? "SUBMITTED") : step.state;
  const isHoldingUp = step.followers > 0 && (isRunning ? result.isQuery : step.state !== "FINISHED");
  const followers = `${countOf(step.followers, "statement")} after this one`;
  const aside = (
    <>
      {result.jobId && <a href={`#/${jobPath(result.jobId)}`}>Open its job</a>}
      <Status state={polled.problem ? "UNKNOWN" : state} />
    </>
  );
  const place = problem?.position ? `line ${problem.position.line}: ` : "";
  return (
    <Card title={titleOf(step)} aside={aside}>
      <Notice tone="bad" problem={problem && { ...problem, message: place + problem.message }} />
      {result.warnings.map((message) => (
        <Notice tone="warning" problem={{ message }} />
      ))}
      <Notice tone="warning" problem={polled.problem} />
      {isInsert && state === "FAILED" && <Notice tone="bad" problem={job?.millrace.failures.at(-1)?.error} />}
      {isHoldingUp && (
        <Notice
          tone="warning"
          problem={{
            message: isRunning ? `${followers} will run only if this query finishes` : `${followers} did not run`,
          }}
        />
      )}
      <Diagnoses diagnoses={job?.millrace.diagnoses ?? []} />
      {result.hasContent && !isInsert && <Rows result={result} isRunning={isRunning} />}
    </Card>
  );
}
