// The pieces that several pages use.

import type { ComponentChildren, JSX } from "preact";
import { useEffect, useId, useRef } from "preact/hooks";
import type { Diagnosis } from "../api/cluster";
import type { Problem } from "../api/http";
import { duration, percent, sentence } from "./format";
import type { Polled } from "./hooks";

type Tone = "good" | "warning" | "bad" | "plain";

const TONES: Record<string, Tone> = {
  RUNNING: "good",
  COMPLETED: "good",
  CREATED: "warning",
  RESTARTING: "warning",
  FAILING: "bad",
  FAILED: "bad",
};

export function Status({ state }: { state: string }): JSX.Element {
  return <span class={`badge ${TONES[state] ?? "plain"}`}>{sentence(state.toLowerCase().replace("_", " "))}</span>;
}

export function Notice({ tone, problem }: { tone: Tone; problem?: Problem }): JSX.Element | null {
  if (!problem) return null;
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "note"}>
      <p>{sentence(problem.message)}</p>
      {problem.hint && <p class="muted">{sentence(problem.hint)}</p>}
    </div>
  );
}

/** What a poll has brought. While the poll fails, it is grey, says how old it is, and its buttons are off. */
export function Current({ polled, children }: { polled: Polled<unknown>; children: ComponentChildren }): JSX.Element {
  const { problem, answeredAt } = polled;
  const age = answeredAt === undefined ? undefined : `this page is ${duration(Date.now() - answeredAt)} old`;
  return (
    <div class="stack">
      <Notice tone="bad" problem={problem && { ...problem, hint: age ?? problem.hint }} />
      <fieldset class="stack current" disabled={problem !== undefined}>
        {children}
      </fieldset>
    </div>
  );
}

export function Diagnoses({ diagnoses }: { diagnoses: Diagnosis[] }): JSX.Element | null {
  if (diagnoses.length === 0) return null;
  return (
    <section class="stack" aria-label="Diagnosis">
      {diagnoses.map((diagnosis, index) => (
        <Notice key={index} tone="warning" problem={diagnosis} />
      ))}
    </section>
  );
}

export function Card(props: { title: string; aside?: ComponentChildren; children: ComponentChildren }): JSX.Element {
  const id = useId();
  return (
    <section class="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{props.title}</h2>
        <div class="row muted">{props.aside}</div>
      </header>
      {props.children}
    </section>
  );
}

export function Meter({ label, share }: { label: string; share: number }): JSX.Element {
  return (
    <span class="meter">
      <meter aria-label={label} value={share} low={0.5} high={0.85} optimum={0} /> {percent(share)}
    </span>
  );
}

export interface TableColumn<Item> {
  title: string;
  cell: (item: Item, index: number) => ComponentChildren;
  class?: "number" | "wraps";
}

export function Table<Item>(props: {
  columns: TableColumn<Item>[];
  items: Item[];
  empty?: ComponentChildren;
  /** With it, the focus stays in its row when rows come and go. */
  keyOf?: (item: Item) => string;
}): JSX.Element {
  if (props.items.length === 0 && props.empty) return <p class="empty">{props.empty}</p>;
  return (
    <div class="scrolls">
      <table>
        <thead>
          <tr>
            {props.columns.map((column) => (
              <th scope="col" class={column.class}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.items.map((item, index) => (
            <tr key={props.keyOf?.(item)}>
              {props.columns.map((column) => (
                <td class={column.class}>{column.cell(item, index)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface DialogProps {
  title: string;
  confirm: string;
  onConfirm: (form: FormData) => void;
  /** Without it, the dialog cannot be dismissed. */
  onClose?: () => void;
  children: ComponentChildren;
}

/** A modal form, open for as long as it is rendered. */
export function Dialog({ title, confirm, onConfirm, onClose, children }: DialogProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose ?? (() => dialog.current?.showModal())}>
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          onConfirm(new FormData(event.currentTarget));
          if (onClose) dialog.current?.close();
        }}
      >
        <h2 id={id}>{title}</h2>
        {children}
        <div class="row end">
          {onClose && (
            <button type="button" onClick={() => dialog.current?.close()}>
              Back
            </button>
          )}
          <button class="primary">{confirm}</button>
        </div>
      </form>
    </dialog>
  );
}

export function textOf(form: FormData, name: string): string {
  const value = form.get(name);
  return typeof value === "string" ? value.trim() : "";
}
