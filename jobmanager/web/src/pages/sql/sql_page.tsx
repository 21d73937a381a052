import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Session, splitScript } from "../../api/gateway";
import { problemOf, type Problem } from "../../api/http";
import { useWindowEvent } from "../../ui/hooks";
import { Notice } from "../../ui/parts";
import { Editor } from "./editor";
import { StepView } from "./result_view";
import { definedBy, runStatements, type Step } from "./runner";
import { TableBrowser } from "./table_browser";

// A script may hold passwords, so it is kept no longer than the tab.
const DRAFT_KEY = "millrace.draft";

const EXAMPLE = `CREATE TABLE orders (product INT, amount INT) WITH (
  'connector' = 'datagen', 'rows-per-second' = '20',
  'fields.product.min' = '1', 'fields.product.max' = '5',
  'fields.amount.min' = '1', 'fields.amount.max' = '100'
);

SELECT product, COUNT(*) AS orders, SUM(amount) AS total FROM orders GROUP BY product;
`;

const SESSION_LOST: Problem = {
  message: "the job manager no longer knew this session, so a new one has begun",
  hint: "run the script's CREATE and SET statements again",
};

export function SqlPage({ isShown }: { isShown: boolean }): JSX.Element {
  const [run, setRun] = useState({ number: 0, steps: [] as Step[] });
  const [problem, setProblem] = useState<Problem>();
  const [resets, setResets] = useState(0);
  const [session] = useState(
    () =>
      new Session(() => {
        setProblem(SESSION_LOST);
        setResets((before) => before + 1);
      }),
  );
  const host = useRef<HTMLDivElement>(null);
  const editor = useRef<Editor | undefined>(undefined);
  const running = useRef<AbortController | undefined>(undefined);
  const runs = useRef(0);
  /** What the statements so far have made in the session. */
  const defined = useRef(new Set<string | undefined>());
  /** Whether a statement is under way that could start a job which would outlive its run. */
  const isSubmitting = useRef(false);

  const start = async (what: "all" | "statement"): Promise<void> => {
    const source = editor.current;
    if (!source || isSubmitting.current) return;
    isSubmitting.current = true;
    running.current?.abort();
    const { signal } = (running.current = new AbortController());
    const number = ++runs.current;
    const text = source.text();
    source.mark();
    setProblem(undefined);
    try {
      const statements =
        what === "all" ? await splitScript(source.script()) : source.statementAtCursor(await splitScript(text));
      if (signal.aborted) return;
      // A script that has been edited and is run again must not meet its own earlier definitions.
      const isWhole = what === "all" && source.script() === text;
      if (isWhole && statements.map(definedBy).some((name) => name && defined.current.has(name))) {
        session.close();
        defined.current.clear();
      }
      const steps = await runStatements(session, statements, signal, (steps) => {
        if (number !== runs.current) return;
        setRun({ number, steps });
        const last = steps.at(-1);
        if (last?.state === "FINISHED") defined.current.add(definedBy(last.statement));
        isSubmitting.current = !last?.result.isQuery && !signal.aborted;
      });
      if (!signal.aborted && source.text() === text) source.mark(steps.at(-1)?.problem);
    } catch (error) {
      setProblem(problemOf(error));
    } finally {
      if (number === runs.current) isSubmitting.current = false;
    }
  };

  /** The second click of a double click starts nothing. */
  const startOnClick = (what: "all" | "statement") => (event: MouseEvent) => {
    if (event.detail < 2) void start(what);
  };

  const reset = (): void => {
    running.current?.abort();
    session.close();
    defined.current.clear();
    isSubmitting.current = false;
    setRun({ number: ++runs.current, steps: [] });
    setProblem(undefined);
    setResets(resets + 1);
  };

  useEffect(() => {
    if (!host.current) return;
    editor.current = new Editor(host.current, sessionStorage.getItem(DRAFT_KEY) ?? EXAMPLE, {
      runAll: () => void start("all"),
      runStatement: () => void start("statement"),
      complete: (statement, position) => session.complete(statement, position),
      changed: (text) => sessionStorage.setItem(DRAFT_KEY, text),
    });
  }, []);
  useWindowEvent("pagehide", () => session.close());

  const isRunning = run.steps.at(-1)?.state === "RUNNING";
  // The catalog is read again once a run has ended or has come to a query, and not after each statement of a script.
  const isSettled = !isRunning || run.steps.at(-1)?.result.isQuery;
  return (
    <div class="sql" hidden={!isShown}>
      <div class="stack">
        <header class="heading">
          <h1>SQL</h1>
          <div class="row">
            <button class="primary" title="The selection, or else the whole script" onClick={startOnClick("all")}>
              Run <kbd>Ctrl+Enter</kbd>
            </button>
            <button title="The one at the cursor (Ctrl+Shift+Enter)" onClick={startOnClick("statement")}>
              Run statement
            </button>
            <button disabled={!isRunning} onClick={() => running.current?.abort()}>
              Stop
            </button>
            <button title="Forget this session's tables and settings" onClick={reset}>
              New session
            </button>
          </div>
        </header>
        <div class="card editor" ref={host} />
        <Notice tone="bad" problem={problem} />
        <div class="stack steps">
          {run.steps
            .map((step, index) => <StepView key={`${run.number}.${index}`} step={step} isShown={isShown} />)
            .reverse()}
        </div>
      </div>
      <TableBrowser
        session={session}
        version={isShown && isSettled ? run.number + resets : undefined}
        onQuery={(statement) => editor.current?.append(statement)}
      />
    </div>
  );
}
