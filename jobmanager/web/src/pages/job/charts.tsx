import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { hasEnded, type Job, type TrendPoint } from "../../api/cluster";
import { compact, duration } from "../../ui/format";
import { Card } from "../../ui/parts";

const HEIGHT = 130;
// A canvas does not follow the style sheet, so these suit both themes.
const LINE_COLOURS = ["#1a93b8", "#d9822b"];
const AXIS = { stroke: "#7c8794", grid: { stroke: "#7c879426", width: 1 }, ticks: { show: false } };

interface ChartProps {
  title: string;
  unit: string;
  times: number[];
  lines: Record<string, (number | null)[]>;
  format: (value: number) => string;
  /** Shown while there is nothing to draw. */
  empty: string;
  /** Whether its last values no longer hold. */
  isOver?: boolean;
}

function clockTime(seconds: number): string {
  return new Date(seconds * 1000).toTimeString().slice(0, 8);
}

function optionsOf({ lines, format }: ChartProps): uPlot.Options {
  return {
    width: 0,
    height: HEIGHT,
    legend: { show: false },
    cursor: { show: false },
    scales: { y: { range: (_plot, _least, most) => [0, most > 0 ? most * 1.15 : 1] } },
    axes: [
      {
        ...AXIS,
        space: 90,
        size: 28,
        incrs: [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 21600, 86400],
        values: (_plot, ticks) => ticks.map(clockTime),
      },
      { ...AXIS, size: 58, values: (_plot, ticks) => ticks.map(format) },
    ],
    series: [
      {},
      ...Object.keys(lines).map((_, index) => ({ stroke: LINE_COLOURS[index], width: 2, points: { show: false } })),
    ],
  };
}

function Plot(props: ChartProps): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  useEffect(() => {
    const element = frame.current;
    if (!element) return;
    const created = (plot.current = new uPlot(optionsOf(props), [[]], element));
    const observer = new ResizeObserver(() => created.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    return () => {
      observer.disconnect();
      created.destroy();
    };
  }, []);
  useEffect(() => plot.current?.setData([props.times.map((millis) => millis / 1000), ...Object.values(props.lines)]));
  return <div class="plot" ref={frame} role="img" aria-label={`${props.title} over time`} />;
}

function Chart(props: ChartProps): JSX.Element {
  const lines = Object.entries(props.lines);
  const canDraw = lines.some(([, values]) => values.filter((value) => value !== null).length > 1);
  const latest = (value: number | null | undefined): string => {
    if (props.isOver) return "";
    return value == null ? "unknown" : props.format(value) + props.unit;
  };
  const legend = lines.map(([name, values], index) => (
    <span>
      <span class="swatch" style={{ background: LINE_COLOURS[index] }} /> {name} {latest(values.at(-1))}
    </span>
  ));
  return (
    <Card title={props.title} aside={canDraw && legend}>
      {canDraw ? <Plot {...props} /> : <p class="empty">{props.empty}</p>}
    </Card>
  );
}

export function Charts({ job, trend }: { job: Job; trend: TrendPoint[] }): JSX.Element {
  const times = trend.map((point) => point.timestamp);
  const checkpoints = job.millrace.checkpoints.history.filter((each) => each.status === "COMPLETED").reverse();
  return (
    <div class="stack">
      <Chart
        title="Throughput"
        isOver={hasEnded(job)}
        unit="/s"
        times={times}
        format={compact}
        empty="There are too few readings to draw."
        lines={{
          in: trend.map((point) => point["read-records-per-second"]),
          out: trend.map((point) => point["write-records-per-second"]),
        }}
      />
      <Chart
        title="Lag"
        isOver={hasEnded(job)}
        unit=" messages"
        times={times}
        format={compact}
        empty="No Kafka source has reported its lag."
        lines={{ behind: trend.map((point) => point["pending-records"]) }}
      />
      <Chart
        title="Checkpoint time"
        unit=""
        times={checkpoints.map((each) => each.trigger_timestamp)}
        format={duration}
        empty={
          job.millrace["checkpoint-directory"]
            ? "There are too few checkpoints to draw."
            : "This job takes no checkpoints."
        }
        lines={{ last: checkpoints.map((each) => each.end_to_end_duration) }}
      />
    </div>
  );
}
