import { autocompletion, type CompletionContext, type CompletionResult } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { SQLDialect, StandardSQL } from "@codemirror/lang-sql";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import type { Text } from "@codemirror/state";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { Statement } from "../../api/gateway";
import type { Problem } from "../../api/http";

const FLINK_WORDS =
  "add alter and as asc begin between by case cast catalog create cross cumulate define delete desc describe descriptor " +
  "distinct drop else end except execute exists explain false filter for from full function group having hop if in inner " +
  "insert intersect interval into is job jobs join key lateral left like limit match_recognize measures metadata not null " +
  "of on or order outer over overwrite partition partitioned pattern primary enforced reset right select session set show " +
  "statement stop system_time table tables temporary then true tumble union unnest use values view virtual watermark when " +
  "where window with year month day hour minute second";

const dialect = SQLDialect.define({
  ...StandardSQL.spec,
  keywords: FLINK_WORDS,
  types:
    "array bigint binary boolean bytes char date decimal double float int integer map multiset row smallint string structured time timestamp timestamp_ltz tinyint varbinary varchar variant",
  identifierQuotes: "`",
});

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.null, tags.bool], color: "var(--accent)", fontWeight: "600" },
  { tag: [tags.typeName, tags.number], color: "var(--warning)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

const look = EditorView.theme({
  "&": { height: "100%", fontSize: "13px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.55" },
  ".cm-content": { caretColor: "var(--text)", padding: "8px 0" },
  ".cm-gutters": { background: "transparent", color: "var(--muted)", border: "none", paddingLeft: "6px" },
  ".cm-tooltip": { background: "var(--surface)", border: "1px solid var(--line)", borderRadius: "4px" },
  ".cm-lintRange-error": {
    backgroundImage: "none",
    textDecoration: "underline wavy var(--bad)",
    backgroundColor: "var(--bad-wash)",
  },
});

export interface EditorHooks {
  runAll: () => void;
  runStatement: () => void;
  complete: (statement: string, position: number) => Promise<string[]>;
  changed: (text: string) => void;
}

function offsetOf(text: Text, line: number, column: number): number {
  const { from, to } = text.line(Math.min(Math.max(line, 1), text.lines));
  return Math.min(from + column - 1, to);
}

async function suggest(context: CompletionContext, hooks: EditorHooks): Promise<CompletionResult | null> {
  const word = context.matchBefore(/[\w`]*/);
  if (!word || (word.text === "" && !context.explicit)) return null;
  const text = context.state.doc.toString();
  const begin = text.lastIndexOf(";", word.from - 1) + 1;
  const statement = text.slice(begin).split(";", 1)[0] ?? "";
  const candidates = await hooks.complete(statement, context.pos - begin).catch(() => []);
  return {
    from: word.from,
    options: candidates.map((label) => ({ label })),
    validFor: word.text ? /^\w+$/ : undefined,
  };
}

/** Tab is left to the browser, so that the keyboard can leave the editor. */
export class Editor {
  private readonly view: EditorView;

  constructor(host: HTMLElement, text: string, hooks: EditorHooks) {
    const command = (run: () => void) => (): boolean => {
      run();
      return true;
    };
    this.view = new EditorView({
      doc: text,
      // In a shadow root the library makes its style sheets by script, which the page's security policy allows.
      parent: host.attachShadow({ mode: "open" }),
      extensions: [
        keymap.of([
          { key: "Mod-Enter", run: command(hooks.runAll), shift: command(hooks.runStatement) },
          ...defaultKeymap,
          ...historyKeymap,
        ]),
        lineNumbers(),
        EditorView.lineWrapping,
        history(),
        bracketMatching(),
        dialect.extension,
        syntaxHighlighting(colours),
        autocompletion({ override: [(context) => suggest(context, hooks)], icons: false, selectOnOpen: false }),
        look,
        EditorView.contentAttributes.of({ "aria-label": "SQL" }),
        EditorView.updateListener.of((update) => update.docChanged && hooks.changed(update.state.doc.toString())),
      ],
    });
  }

  text(): string {
    return this.view.state.doc.toString();
  }

  /** The selection, or else all. What precedes it is blanked, so that lines and columns stay as they are. */
  script(): string {
    const { from, to, empty } = this.view.state.selection.main;
    const text = this.text();
    return empty ? text : text.slice(0, from).replace(/[^\n]/g, " ") + text.slice(from, to);
  }

  /** Of the statements of the whole text. */
  statementAtCursor(statements: Statement[]): Statement[] {
    const { doc, selection } = this.view.state;
    const begun = statements.filter(
      ({ text, firstLine }) => offsetOf(doc, firstLine, 1) + text.search(/\S/) <= selection.main.head,
    );
    return begun.length > 0 ? begun.slice(-1) : statements.slice(0, 1);
  }

  /** Adds a statement at the end, and selects it so that it is what runs next. */
  append(statement: string): void {
    const end = this.view.state.doc.length;
    const gap = end === 0 ? "" : this.text().trimEnd().endsWith(";") ? "\n" : ";\n";
    this.view.dispatch({
      changes: { from: end, insert: gap + statement },
      selection: { anchor: end + gap.length, head: end + gap.length + statement.length },
      scrollIntoView: true,
    });
    this.view.focus();
  }

  /** Underlines the problem's place, or clears the mark. */
  mark(problem?: Problem): void {
    const { state } = this.view;
    if (!problem?.position) return this.view.dispatch(setDiagnostics(state, []));
    const { line, column, endLine, endColumn } = problem.position;
    const to = offsetOf(state.doc, endLine, endColumn);
    // A mark at the end of the text would have no width.
    const from = Math.max(0, Math.min(offsetOf(state.doc, line, column), to - 1));
    this.view.dispatch(setDiagnostics(state, [{ from, to, severity: "error", message: problem.message }]), {
      effects: EditorView.scrollIntoView(from),
    });
  }
}
