import { jobPath, type Job } from "../../api/cluster";
import { quoteText, type Session, type Statement } from "../../api/gateway";
import { call, pause, problemOf, type Problem } from "../../api/http";
import { Result } from "./result";

// Lets the page draw and take input between the pages of a query that never waits.
const PAUSE_BETWEEN_PAGES = 50;
const COMMENTS = /--.*|\/\*(?!\+)[^]*?\*\//g;

/** One statement of a run. */
export interface Step {
  statement: Statement;
  state: "RUNNING" | "FINISHED" | "CANCELED" | "FAILED";
  result: Result;
  problem?: Problem;
  /** How many statements follow it in its run. */
  followers: number;
}

/** The rows of a query end in the same way whether its job has finished or someone has cancelled it. */
async function wasCancelled({ isQuery, jobId }: Result): Promise<boolean> {
  if (!isQuery || jobId === undefined) return false;
  const job = await call<Job>("GET", jobPath(jobId)).catch(() => undefined);
  return job?.state.startsWith("CANCEL") ?? false;
}

/** What a CREATE statement defines, such as "table orders". */
export function definedBy({ text }: Statement): string | undefined {
  const create = /^\s*create\s+(?:temporary\s+)?(?:system\s+)?(\w+)\s+(?:if\s+not\s+exists\s+)?((?:`[^`]*`|[\w.$])+)/i;
  const [, kind, name] = create.exec(text.replace(COMMENTS, " ")) ?? [];
  return kind && name && `${kind.toLowerCase()} ${name.replaceAll("`", "")}`;
}

/** Moves the mark of a wrong option from the statement that uses its table to where the option is written. */
function placed(problem: Problem, steps: Step[]): Problem {
  if (!problem.option) return problem;
  const { table, key } = problem.option;
  const quoted = quoteText(key);
  for (const [index, { statement }] of steps.toReversed().entries()) {
    const definesTable = definedBy(statement)?.split(/[ .]/).at(-1) === table.split(".").at(-1);
    const at = statement.text.replace(COMMENTS, (comment) => comment.replace(/./g, " ")).indexOf(quoted);
    if (at < 0 || (index > 0 && !definesTable)) continue;
    const lines = statement.text.slice(0, at).split("\n");
    const [line, column] = [statement.firstLine + lines.length - 1, (lines.at(-1)?.length ?? 0) + 1];
    return { ...problem, position: { line, column, endLine: line, endColumn: column + quoted.length } };
  }
  return problem;
}

/** Runs statements in order until one fails or the signal stops it, and reports the steps at each change. */
export async function runStatements(
  session: Session,
  statements: Statement[],
  signal: AbortSignal,
  report: (steps: Step[]) => void,
): Promise<Step[]> {
  const steps: Step[] = [];
  for (const statement of statements) {
    const step: Step = {
      statement,
      state: "RUNNING",
      result: new Result(),
      followers: statements.length - steps.length - 1,
    };
    steps.push(step);
    report([...steps]);
    try {
      for await (const page of session.execute(statement, signal)) {
        step.result.add(page);
        report([...steps]);
        if (step.result.isQuery && page.resultType !== "EOS") await pause(PAUSE_BETWEEN_PAGES);
      }
      step.state = (await wasCancelled(step.result)) ? "CANCELED" : "FINISHED";
    } catch (error) {
      step.state = signal.aborted ? "CANCELED" : "FAILED";
      if (!signal.aborted) step.problem = placed(problemOf(error), steps);
    }
    report([...steps]);
    if (step.state !== "FINISHED" || signal.aborted) break;
  }
  return steps;
}
