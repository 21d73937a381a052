import { graphlib, layout } from "@dagrejs/dagre";
import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { hasEnded, type Job, type PlanNode, type Vertex } from "../../api/cluster";
import { bytes, compact, percent, watermark } from "../../ui/format";

const BOX = { width: 420, height: 50 };
// A graph that would be smaller than this scrolls instead.
const LEAST_ZOOM = 0.6;

interface Point {
  x: number;
  y: number;
}

interface Drawing {
  width: number;
  height: number;
  centres: Map<string, Point>;
  edges: { path: string; exchange: string; label: Point; isLeftOfEdge: boolean }[];
}

function curve(from: Point, to: Point): string {
  const middle = (from.y + to.y) / 2;
  return `C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${to.y}`;
}

function draw(nodes: PlanNode[]): Drawing {
  const graph = new graphlib.Graph({ multigraph: true });
  graph.setGraph({ ranksep: 16, nodesep: 16, marginx: 16, marginy: 16 });
  for (const node of nodes) graph.setNode(node.id, { ...BOX });
  const links = nodes.flatMap((node) =>
    node.inputs.map((input, index) => ({
      edge: { v: input.id, w: node.id, name: String(index) },
      exchange: input.ship_strategy === "LOCAL" ? "" : input.ship_strategy.toLowerCase(),
    })),
  );
  for (const { edge, exchange } of links) graph.setEdge(edge, { width: 1, height: exchange ? 22 : 1, labelpos: "c" });
  layout(graph);
  const centreOf = (id: string): Point => graph.node(id) as Point;
  const edges = links.map(({ edge, exchange }) => {
    const [from, to] = [centreOf(edge.v), centreOf(edge.w)];
    // An edge meets a box on the side that faces the other box.
    const lean = Math.max(-BOX.width / 3, Math.min((to.x - from.x) / 3, BOX.width / 3));
    const start = { x: from.x + lean, y: from.y + BOX.height / 2 };
    const end = { x: to.x - lean, y: to.y - BOX.height / 2 };
    // A neighbour is reached in one curve. The layout's bends lead a longer edge around the boxes between.
    const bends = (graph.edge(edge) as { points: Point[] }).points.slice(1, -1);
    const stops = [...(bends.length > 1 ? bends : []), end];
    const path = `M${start.x} ${start.y}` + stops.map((stop, index) => curve(stops[index - 1] ?? start, stop)).join("");
    return { path, exchange, label: { x: end.x + (lean > 0 ? 10 : -10), y: end.y - 8 }, isLeftOfEdge: lean <= 0 };
  });
  const { width, height } = graph.graph() as { width: number; height: number };
  return { width, height, centres: new Map(nodes.map((node) => [node.id, centreOf(node.id)])), edges };
}

/** Rates while the job runs, and totals once it is over. */
function factsOf({ metrics, millrace }: Vertex, isSource: boolean, isOver: boolean): string {
  const [rowsIn, rowsOut] = isOver
    ? [compact(metrics["read-records"]), compact(metrics["write-records"])]
    : [compact(metrics["read-records-per-second"]), compact(metrics["write-records-per-second"])];
  const rows = isSource ? rowsOut : millrace["is-sink"] ? rowsIn : `${rowsIn} → ${rowsOut}`;
  if (isOver) return `${rows} rows`;
  // What is cached may be on disk too, so the two are not added.
  const state = Math.max(metrics["cached-state-bytes"], metrics["disk-state-bytes"]);
  const time = isSource ? metrics["output-watermark"] : state > 0 ? metrics["input-watermark"] : null;
  return [
    `${rows} rows/s`,
    metrics.busy >= 0.01 && `busy ${percent(metrics.busy)}`,
    metrics.backpressured >= 0.01 && `backpressured ${percent(metrics.backpressured)}`,
    metrics["pending-records"] !== null && `lag ${compact(metrics["pending-records"])}`,
    state > 0 && `state ${bytes(state)}`,
    time !== null && `watermark ${watermark(time).split(" ").at(-1)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

interface GraphProps {
  job: Job;
  chosen: string;
  onChoose: (id: string) => void;
}

export function Graph({ job, chosen, onChoose }: GraphProps): JSX.Element {
  const shape = JSON.stringify(job.plan.nodes);
  const { width, height, centres, edges } = useMemo(() => draw(job.plan.nodes), [shape]);
  const sources = new Set(job.plan.nodes.filter((node) => node.inputs.length === 0).map((node) => node.id));
  const frame = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState(Infinity);
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && setRoom(entry.contentRect.width));
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);
  const zoom = Math.max(LEAST_ZOOM, Math.min((room - 1) / width, 1));
  return (
    <div class="graph" ref={frame}>
      <div style={{ width: `${width}px`, height: `${height}px`, zoom: String(zoom) }}>
        <svg width={width} height={height} aria-hidden="true">
          <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5" markerHeight="5" orient="90">
            <polygon points="0,0 8,4 0,8" />
          </marker>
          {edges.map((edge) => (
            <g>
              <path d={edge.path} marker-end="url(#arrow)" />
              <text {...edge.label} text-anchor={edge.isLeftOfEdge ? "end" : "start"}>
                {edge.exchange}
              </text>
            </g>
          ))}
        </svg>
        {job.vertices.map((vertex) => {
          const { x, y } = centres.get(vertex.id) ?? { x: 0, y: 0 };
          const isDiagnosed = job.millrace.diagnoses.some((diagnosis) => diagnosis.vertex === vertex.id);
          const facts = factsOf(vertex, sources.has(vertex.id), hasEnded(job));
          return (
            <button
              key={vertex.id}
              class={`operator ${isDiagnosed ? "diagnosed" : ""}`}
              aria-pressed={vertex.id === chosen}
              title={`${vertex.name}\n${facts}`}
              onClick={() => onChoose(vertex.id)}
              style={{ left: `${x}px`, top: `${y}px`, width: `${BOX.width}px`, height: `${BOX.height}px` }}
            >
              <strong>{vertex.name}</strong>
              <span class="muted">×{vertex.parallelism}</span>
              <span class="facts">{facts}</span>
              <span class="load">
                <span class="busy" style={{ width: percent(vertex.metrics.busy) }} />
                <span class="waiting" style={{ width: percent(vertex.metrics.backpressured) }} />
              </span>
            </button>
          );
        })}
      </div>
    </div>
  );
}
