import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { jobPath, type Checkpoint, type Job, type TrendPoint } from "../../api/cluster";
import { bytes, count, countOf, duration, moment, NOTHING } from "../../ui/format";
import { usePolled } from "../../ui/hooks";
import { Card, Current, Diagnoses, Notice, Status, Table, type TableColumn } from "../../ui/parts";
import { Actions, type Outcome } from "./actions";
import { Charts } from "./charts";
import { Graph } from "./graph";
import { OperatorDetails } from "./operator_details";
import { OperatorState } from "./operator_state";

const SHOWN_CHECKPOINTS = 5;
const GOOD_NEWS_MILLIS = 8000;

function sizeOf(checkpoint: Checkpoint, size: number): string {
  return checkpoint.status === "COMPLETED" ? bytes(size) : NOTHING;
}

const CHECKPOINT_COLUMNS: TableColumn<Checkpoint>[] = [
  { title: "Checkpoint", cell: (each) => each.id },
  { title: "Status", cell: (each) => <Status state={each.status} /> },
  { title: "Began", cell: (each) => moment(each.trigger_timestamp) },
  { title: "Took", class: "number", cell: (each) => duration(each.end_to_end_duration) },
  { title: "Size", class: "number", cell: (each) => sizeOf(each, each.state_size) },
  { title: "New", class: "number", cell: (each) => sizeOf(each, each.checkpointed_size) },
  { title: "Failure", class: "wraps", cell: (each) => each.failure_message ?? NOTHING },
];

const PATH_COLUMN: TableColumn<{ location: string }> = {
  title: "Path",
  class: "wraps",
  cell: (each) => <code>{each.location}</code>,
};

function Checkpoints({ job }: { job: Job }): JSX.Element {
  const { counts, history } = job.millrace.checkpoints;
  const retained = job.millrace["retained-checkpoint"];
  const savepoints = job.millrace.savepoints.filter((each) => each.location).toReversed();
  return (
    <>
      {job.millrace["checkpoint-directory"] && (
        <Card title="Checkpoints" aside={`${count(counts.completed)} completed, ${count(counts.failed)} failed`}>
          <Table columns={CHECKPOINT_COLUMNS} items={history.slice(0, SHOWN_CHECKPOINTS)} empty="None has begun yet." />
        </Card>
      )}
      {retained && (
        <Card title="Retained checkpoint" aside="Resume from it with execution.state-recovery.path">
          <Table columns={[PATH_COLUMN]} items={[retained]} />
        </Card>
      )}
      {savepoints.length > 0 && (
        <Card title="Savepoints">
          <Table columns={[PATH_COLUMN]} items={savepoints} />
        </Card>
      )}
    </>
  );
}

function Failures({ job }: { job: Job }): JSX.Element | null {
  const failures = job.millrace.failures.toReversed();
  if (failures.length === 0) return null;
  return (
    <Card title="Failures" aside={countOf(job.millrace.restarts, "restart")}>
      <Table
        items={failures}
        columns={[
          { title: "Time", cell: (failure) => moment(failure.timestamp) },
          { title: "Cause", class: "wraps", cell: (failure) => failure.error.message },
          { title: "What to try", class: "wraps", cell: (failure) => failure.error.hint || NOTHING },
        ]}
      />
    </Card>
  );
}

export function JobPage({ id }: { id: string }): JSX.Element {
  const polled = usePolled<Job>(jobPath(id));
  const { data: job, problem } = polled;
  const trend = usePolled<{ points: TrendPoint[] }>(`${jobPath(id)}/trend`, 2000);
  const [chosen, setChosen] = useState<string>();
  const [outcome, setOutcome] = useState<Outcome>();
  useEffect(() => {
    if (outcome?.tone !== "good") return;
    const timer = setTimeout(() => setOutcome(undefined), GOOD_NEWS_MILLIS);
    return () => clearTimeout(timer);
  }, [outcome]);
  if (!job) return <Notice tone="bad" problem={problem} />;
  const vertex = job.vertices.find((each) => each.id === chosen) ?? job.vertices[0];
  return (
    <Current polled={polled}>
      <header class="heading">
        <div>
          <h1>{job.name || job.jid}</h1>
          <p class="row muted">
            <Status state={job.state} /> <code>{job.jid}</code>
            <span>
              submitted {moment(job["start-time"])} · {duration(job.duration)}
            </span>
          </p>
        </div>
        <Actions job={job} onOutcome={setOutcome} />
      </header>
      <div class="live" aria-live="polite">
        {outcome && <Notice tone={outcome.tone} problem={outcome} />}
      </div>
      {job.state === "FAILED" && <Notice tone="bad" problem={job.millrace.failures.at(-1)?.error} />}
      <Diagnoses diagnoses={job.millrace.diagnoses} />
      {vertex && (
        <>
          <div class="live-view">
            <Card title="Graph" aside="Choose an operator to see its subtasks below">
              <Graph job={job} chosen={vertex.id} onChoose={setChosen} />
            </Card>
            <Charts job={job} trend={trend.data?.points ?? []} />
          </div>
          <OperatorDetails vertex={vertex} />
          <OperatorState job={job} vertex={vertex} />
        </>
      )}
      <Failures job={job} />
      <Checkpoints job={job} />
      {job.millrace.sql && (
        <Card title="SQL" aside="Secrets are masked">
          <pre class="job-sql" tabIndex={0}>
            {job.millrace.sql}
          </pre>
        </Card>
      )}
    </Current>
  );
}
