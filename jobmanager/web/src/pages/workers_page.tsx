import type { JSX } from "preact";
import type { Worker } from "../api/cluster";
import { bytes, duration } from "../ui/format";
import { usePolled } from "../ui/hooks";
import { Card, Current, Meter, Table, type TableColumn } from "../ui/parts";

function budgetUsed({ millrace }: Worker): number {
  return millrace["resident-bytes"] / Math.max(millrace["budget-bytes"], 1);
}

const COLUMNS: TableColumn<Worker>[] = [
  { title: "Worker", class: "wraps", cell: (worker) => worker.id },
  { title: "Free slots", class: "number", cell: (worker) => `${worker.freeSlots} of ${worker.slotsNumber}` },
  { title: "Memory", class: "number", cell: (worker) => bytes(worker.millrace["resident-bytes"]) },
  { title: "Budget", class: "number", cell: (worker) => bytes(worker.millrace["budget-bytes"]) },
  { title: "Budget used", cell: (worker) => <Meter label="Budget used" share={budgetUsed(worker)} /> },
  { title: "CPU time", class: "number", cell: (worker) => duration(worker.millrace["cpu-millis"]) },
  { title: "Threads", class: "number", cell: (worker) => worker.millrace.threads },
];

export function WorkersPage(): JSX.Element {
  const polled = usePolled<{ taskmanagers: Worker[] }>("taskmanagers");
  const { data } = polled;
  const advice = (
    <>
      No task manager has joined. Start one with <code>millrace taskmanager</code>.
    </>
  );
  return (
    <Current polled={polled}>
      <h1>Workers</h1>

      {data && (
        <Card title="Task managers">
          <Table columns={COLUMNS} items={data.taskmanagers} empty={advice} />
        </Card>
      )}
    </Current>
  );
}
