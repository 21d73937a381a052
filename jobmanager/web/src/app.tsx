import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { call, hasToken, problemOf, setToken, TOKEN_REFUSED, type Problem } from "./api/http";
import { JobPage } from "./pages/job/job_page";
import { JobsPage } from "./pages/jobs_page";
import { SqlPage } from "./pages/sql/sql_page";
import { WorkersPage } from "./pages/workers_page";
import { useWindowEvent } from "./ui/hooks";
import { Dialog, Notice, textOf } from "./ui/parts";

const SECTIONS = { jobs: "Jobs", workers: "Workers", sql: "SQL" };
type Section = keyof typeof SECTIONS;

const THEME_KEY = "millrace.theme";

/** The address is #/SECTION, or #/jobs/JOB. */
function readAddress(): { section: Section; job?: string } {
  const [, section = "", job] = location.hash.split("/");
  return Object.hasOwn(SECTIONS, section) ? { section: section as Section, job } : { section: "jobs" };
}

function ThemeChoice(): JSX.Element {
  const [theme, setTheme] = useState(localStorage.getItem(THEME_KEY) ?? "system");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem(THEME_KEY, theme);
  }, [theme]);
  return (
    <select aria-label="Theme" value={theme} onChange={(event) => setTheme(event.currentTarget.value)}>
      <option value="system">System theme</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}

function SignIn({ onDone }: { onDone: () => void }): JSX.Element {
  const [problem, setProblem] = useState<Problem>();
  const tryToken = (form: FormData): void => {
    setToken(textOf(form, "token"));
    call("GET", "overview").then(onDone, (error: unknown) => {
      setToken(null);
      setProblem({ message: problemOf(error).message });
    });
  };
  return (
    <Dialog title="This cluster needs a token" confirm="Sign in" onConfirm={tryToken}>
      <label>
        Token <input name="token" type="password" autocomplete="current-password" pattern="[ -~]+" required />
      </label>
      <p class="muted">It is kept until this tab is closed.</p>
      <Notice tone="bad" problem={problem} />
    </Dialog>
  );
}

function signOut(): void {
  // The SQL page closes its session as the page is left, for which it still needs the token.
  window.addEventListener("pagehide", () => setToken(null));
  location.reload();
}

export function App(): JSX.Element {
  const [{ section, job }, setAddress] = useState(readAddress);
  const [needsToken, setNeedsToken] = useState(false);
  // Once it has been opened the editor stays, so that a query goes on while its job is looked at.
  const hasEditor = useRef(false);
  hasEditor.current ||= section === "sql";
  const main = useRef<HTMLElement>(null);
  useWindowEvent(TOKEN_REFUSED, () => setNeedsToken(true));
  useWindowEvent("hashchange", () => {
    setAddress(readAddress());
    main.current?.focus({ preventScroll: true });
  });
  useEffect(() => {
    document.title = `${SECTIONS[section]} · Millrace`;
  }, [section]);
  return (
    <>
      <header class="top">
        <span class="brand">
          <img src="console/icon.svg" alt="" /> Millrace
        </span>
        <nav>
          {Object.entries(SECTIONS).map(([name, title]) => (
            <a href={`#/${name}`} aria-current={name === section ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <ThemeChoice />
        {hasToken() && !needsToken && <button onClick={signOut}>Sign out</button>}
      </header>
      <main ref={main} tabIndex={-1}>
        {needsToken && <SignIn onDone={() => setNeedsToken(false)} />}
        {!needsToken && section === "jobs" && (job ? <JobPage key={job} id={job} /> : <JobsPage />)}
        {!needsToken && section === "workers" && <WorkersPage />}
        {hasEditor.current && <SqlPage isShown={section === "sql" && !needsToken} />}
      </main>
    </>
  );
}
