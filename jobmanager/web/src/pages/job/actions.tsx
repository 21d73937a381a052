import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { cancelJob, dismissJob, hasEnded, rescaleJob, saveJob, type Job } from "../../api/cluster";
import { problemOf, type Problem } from "../../api/http";
import { Dialog, textOf } from "../../ui/parts";

export interface Outcome extends Problem {
  tone: "plain" | "good" | "bad";
}

export function Actions({ job, onOutcome }: { job: Job; onOutcome: (outcome: Outcome) => void }): JSX.Element {
  const [open, setOpen] = useState<"savepoint" | "rescale" | "cancel" | "dismiss">();
  const close = (): void => setOpen(undefined);
  if (hasEnded(job)) {
    const dismiss = (): void =>
      void dismissJob(job.jid).then(
        () => (location.hash = "#/"),
        (error: unknown) => onOutcome({ tone: "bad", ...problemOf(error) }),
      );
    return (
      <div class="row">
        <button onClick={() => setOpen("dismiss")}>Dismiss</button>
        {open === "dismiss" && (
          <Dialog title="Dismiss the job?" confirm="Dismiss it" onConfirm={dismiss} onClose={close}>
            <p>
              It leaves the list and the metrics. Its savepoints stay, but <code>millrace apply</code> will start it
              afresh.
            </p>
          </Dialog>
        )}
      </div>
    );
  }
  const follow = (meanwhile: string, work: Promise<string>): void => {
    onOutcome({ tone: "plain", message: meanwhile });
    work.then(
      (message) => onOutcome({ tone: "good", message }),
      (error: unknown) => onOutcome({ tone: "bad", ...problemOf(error) }),
    );
  };
  const save = (form: FormData): void => {
    const saved = saveJob(job.jid, textOf(form, "directory"), form.has("stops"));
    follow(
      "taking a savepoint…",
      saved.then((path) => `the savepoint is at ${path}`),
    );
  };
  const rescale = (form: FormData): void => {
    const parallelism = Number(textOf(form, "parallelism"));
    follow(
      "rescaling…",
      rescaleJob(job, parallelism).then((hasChanged) =>
        hasChanged
          ? `the job now runs at parallelism ${parallelism}`
          : "nothing has changed: each operator has the parallelism that it had",
      ),
    );
  };
  const cancel = (): void =>
    follow(
      "cancelling…",
      cancelJob(job.jid).then(() => "the job has been told to end"),
    );
  const hasState = job.state === "RUNNING" && job.millrace["checkpoint-directory"] !== "";
  const why = hasState ? undefined : "For a running job that takes checkpoints";
  return (
    <div class="row">
      <button disabled={!hasState} title={why} onClick={() => setOpen("savepoint")}>
        Savepoint
      </button>
      <button disabled={!job.millrace["checkpoint-directory"]} title={why} onClick={() => setOpen("rescale")}>
        Rescale
      </button>
      <button class="danger" onClick={() => setOpen("cancel")}>
        Cancel job
      </button>
      {open === "savepoint" && (
        <Dialog title="Take a savepoint" confirm="Take savepoint" onConfirm={save} onClose={close}>
          <label>
            Directory <input name="directory" placeholder="The job's own savepoint directory" />
          </label>
          <label class="row">
            <input name="stops" type="checkbox" /> Stop the job afterwards
          </label>
        </Dialog>
      )}
      {open === "rescale" && (
        <Dialog title="Rescale the job" confirm="Rescale" onConfirm={rescale} onClose={close}>
          <label>
            Parallelism
            <input
              name="parallelism"
              type="number"
              min={1}
              max={32768}
              required
              defaultValue={Math.max(...job.vertices.map((vertex) => vertex.parallelism))}
            />
          </label>
          <p class="muted">The job takes a checkpoint and goes on from it. Its output pauses meanwhile.</p>
        </Dialog>
      )}
      {open === "cancel" && (
        <Dialog title="Cancel the job?" confirm="Cancel it" onConfirm={cancel} onClose={close}>
          <p>
            It ends at once. By default the last checkpoint of an INSERT is kept for a day, and a savepoint for good.
          </p>
        </Dialog>
      )}
    </div>
  );
}
