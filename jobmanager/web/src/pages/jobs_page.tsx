import type { JSX } from "preact";
import { hasEnded, jobPath, type JobSummary, type Overview } from "../api/cluster";
import { compact, count, duration, moment, sentence } from "../ui/format";
import { usePolled } from "../ui/hooks";
import { Card, Current, Status, Table, type TableColumn } from "../ui/parts";

function JobName({ job }: { job: JobSummary }): JSX.Element {
  const diagnosis = job.millrace.diagnoses[0];
  return (
    <>
      <a href={`#/${jobPath(job.jid)}`}>{job.name || job.jid}</a>
      {diagnosis && <p class="flagged">{sentence(diagnosis.message)}</p>}
    </>
  );
}

const COMMON: TableColumn<JobSummary>[] = [
  { title: "Job", class: "wraps", cell: (job) => <JobName job={job} /> },
  { title: "Status", cell: (job) => <Status state={job.state} /> },
  { title: "Submitted", cell: (job) => moment(job["start-time"]) },
  { title: "Duration", class: "number", cell: (job) => duration(job.duration) },
];

const LIVE: TableColumn<JobSummary>[] = [
  ...COMMON,
  { title: "Rows in/s", class: "number", cell: (job) => compact(job.millrace.latest?.["read-records-per-second"]) },
  { title: "Rows out/s", class: "number", cell: (job) => compact(job.millrace.latest?.["write-records-per-second"]) },
  { title: "Lag", class: "number", cell: (job) => compact(job.millrace.latest?.["pending-records"]) },
  { title: "Restarts", class: "number", cell: (job) => count(job.millrace.restarts) },
];

function Totals({ overview }: { overview: Overview }): JSX.Element {
  const totals = {
    "Running jobs": overview["jobs-running"],
    "Failed jobs": overview["jobs-failed"],
    Workers: overview.taskmanagers,
    "Free slots": `${overview["slots-available"]} of ${overview["slots-total"]}`,
  };
  return (
    <dl class="totals">
      {Object.entries(totals).map(([title, value]) => (
        <div class="card">
          <dt>{title}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function JobsPage(): JSX.Element {
  const overview = usePolled<Overview>("overview");
  const polled = usePolled<{ jobs: JobSummary[] }>("jobs/overview");
  const { data } = polled;
  const jobs = data?.jobs.toReversed() ?? [];
  const ended = jobs.filter(hasEnded);
  const invitation = (
    <>
      No job is running. <a href="#/sql">Write a query</a>, or use <code>millrace submit</code>.
    </>
  );
  return (
    <Current polled={polled}>
      <h1>Jobs</h1>

      {overview.data && <Totals overview={overview.data} />}
      {data && (
        <Card title="Running">
          <Table
            columns={LIVE}
            items={jobs.filter((job) => !hasEnded(job))}
            empty={invitation}
            keyOf={(job) => job.jid}
          />
        </Card>
      )}
      {ended.length > 0 && (
        <Card title="Ended">
          <Table columns={COMMON} items={ended} keyOf={(job) => job.jid} />
        </Card>
      )}
      <footer class="muted">
        Millrace {overview.data?.millrace.version} · <a href="console/licences.txt">The console's libraries</a>
      </footer>
    </Current>
  );
}
