// The job routes, as docs/rest.md describes them.

import { ApiError, call, pause, type Problem } from "./http";

export interface Overview {
  taskmanagers: number;
  "slots-total": number;
  "slots-available": number;
  "jobs-running": number;
  "jobs-failed": number;
  millrace: { version: string };
}

export interface Worker {
  id: string;
  slotsNumber: number;
  freeSlots: number;
  millrace: { "resident-bytes": number; "budget-bytes": number; "cpu-millis": number; threads: number };
}

export interface Diagnosis {
  kind: string;
  vertex: string;
  message: string;
  hint: string;
}

export interface TrendPoint {
  timestamp: number;
  "read-records-per-second": number;
  "write-records-per-second": number;
  "pending-records": number | null;
}

interface JobBasics {
  jid: string;
  name: string;
  state: string;
  "start-time": number;
  duration: number;
}

export interface JobSummary extends JobBasics {
  millrace: { restarts: number; diagnoses: Diagnosis[]; latest: TrendPoint | null };
}

export interface Readings {
  "read-records": number;
  "write-records": number;
  "read-records-per-second": number;
  "write-records-per-second": number;
  "bad-records": number;
  "late-records": number;
  "pending-records": number | null;
  "cached-state-bytes": number;
  "disk-state-bytes": number;
  busy: number;
  backpressured: number;
  "input-watermark": number | null;
  "output-watermark": number | null;
}

export interface Partition {
  topic: string;
  partition: number;
  offset: number | null;
  "pending-records": number | null;
  watermark: number | null;
  idle: boolean;
}

export interface Subtask extends Readings {
  "taskmanager-id": string;
  partitions: Partition[];
}

export interface Vertex {
  id: string;
  name: string;
  parallelism: number;
  metrics: Readings;
  millrace: { "is-sink": boolean; subtasks: Subtask[] };
}

export interface PlanNode {
  id: string;
  inputs: { id: string; ship_strategy: string }[];
}

export interface Checkpoint {
  id: number;
  status: string;
  trigger_timestamp: number;
  end_to_end_duration: number;
  state_size: number;
  checkpointed_size: number;
  failure_message?: string;
}

export interface Job extends JobBasics {
  vertices: Vertex[];
  plan: { nodes: PlanNode[] };
  millrace: {
    sql: string;
    restarts: number;
    diagnoses: Diagnosis[];
    failures: { timestamp: number; error: Problem }[];
    savepoints: { "request-id": string; location: string; error: Problem | null }[];
    "checkpoint-directory": string;
    "retained-checkpoint": { location: string } | null;
    checkpoints: { counts: { completed: number; failed: number }; history: Checkpoint[] };
  };
}

export interface StateTable {
  name: string;
  vertex: string;
  columns: { name: string; type: string }[];
  /** Positions among the columns. */
  key: number[];
}

export function hasEnded(job: JobBasics): boolean {
  return ["FINISHED", "CANCELED", "FAILED"].includes(job.state);
}

export function jobPath(id: string): string {
  return `jobs/${encodeURIComponent(id)}`;
}

interface Progress {
  status: { id: string };
  operation?: { location?: string; "failure-cause"?: { "stack-trace": string } } | null;
}

/** Waits for what a request has begun, and throws what that fails with. */
async function complete(request: Promise<{ "request-id": string }>, statusPath: string): Promise<Progress> {
  const path = `${statusPath}/${encodeURIComponent((await request)["request-id"])}`;
  for (;;) {
    const progress = await call<Progress>("GET", path);
    const failure = progress.operation?.["failure-cause"];
    if (failure) throw new ApiError(200, { message: failure["stack-trace"] });
    if (progress.status.id === "COMPLETED") return progress;
    await pause(300);
  }
}

/** Gives the savepoint's path. An empty directory stands for the job's own. */
export async function saveJob(id: string, directory: string, stops: boolean): Promise<string> {
  const job = jobPath(id);
  const request = stops
    ? call<{ "request-id": string }>("POST", `${job}/stop`, { targetDirectory: directory })
    : call<{ "request-id": string }>("POST", `${job}/savepoints`, { "target-directory": directory });
  return (await complete(request, `${job}/savepoints`)).operation?.location ?? "";
}

/** Gives whether any operator now has another parallelism. */
export async function rescaleJob(job: Job, parallelism: number): Promise<boolean> {
  const path = `${jobPath(job.jid)}/rescaling`;
  await complete(call("PATCH", `${path}?parallelism=${parallelism}`), path);
  const widths = ({ vertices }: Job): string => vertices.map((vertex) => vertex.parallelism).join();
  return widths(await call<Job>("GET", jobPath(job.jid))) !== widths(job);
}

export async function cancelJob(id: string): Promise<void> {
  await call("PATCH", `${jobPath(id)}?mode=cancel`);
}

export async function dismissJob(id: string): Promise<void> {
  await call("DELETE", jobPath(id));
}
