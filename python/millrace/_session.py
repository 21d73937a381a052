"""A TableEnvironment's session: its engine, the settings that have been sent, and the functions of its program."""

import atexit
import hashlib
import os
import re
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from millrace._engine import Engine, TableException, is_of_process
from millrace._literals import quote_text
from millrace._types import quote_name
from millrace.common.configuration import Configuration
from millrace.table.table_result import JobClient, TableResult
from millrace.table.udf import DeclaredFunction

# The engine remembers the last 200 jobs that have ended.
STATEMENTS_BETWEEN_LOOKS = 100
COMMENTS = r"(?is)(?:\s|--[^\n]*\n|/\*(?:(?!\*/).)*\*/)*"
USE = re.compile(COMMENTS + r"USE\s")
CHANGE_OF_TABLE = re.compile(
    COMMENTS + r"(?:DROP|ALTER|(?:CREATE\s+OR\s+)?REPLACE)\s+(?:TEMPORARY\s+)?(?:TABLE|VIEW)\s+(?:IF\s+EXISTS\s+)?"
    r"(?:(?:`[^`]*`|[\w$]+)\.)*(`[^`]*`|[\w$]+)"
)


class Session:
    """The engine starts with the first statement, and ends with the program."""

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._engine: Engine | None = None
        self._sent: dict[str, str] = {}
        self._jobs: list[JobClient] = []
        self._functions_folder: Path | None = None
        self._statements = 0
        self.database = "`default_catalog`.`default_database`"
        self.changed_tables: list[str] = []  # Those that were dropped, altered or replaced, in that order.
        self._owner = os.getpid()
        atexit.register(self._end_with_program)

    def execute(self, statement: str) -> TableResult:
        # The session's own functions lie in a folder that this setting must keep.
        if files := re.fullmatch(r"\s*SET\s+'python\.files'\s*=\s*'((?:[^']|'')*)'[\s;]*", statement, re.I):
            self._configuration.set_string("python.files", files[1].replace("''", "'"))
            self._sent.pop("python.files", None)
            statement = "SET 'python.files' = " + quote_text(self._python_files())
        self._statements += 1
        if self._statements % STATEMENTS_BETWEEN_LOOKS == 0:
            self._note_ended_jobs()
        if self._engine is None:
            self._engine = Engine(self._configuration.to_dict())
            self._sent = {key: value for key, value in self._configuration.to_dict().items() if is_of_process(key)}
        self._send_settings(self._engine)
        result = TableResult(self._engine, statement)
        if result.is_insert() and self._engine.is_local and (job := result.get_job_client()):
            self._jobs.append(job)
        if change := CHANGE_OF_TABLE.match(statement):
            self.changed_tables.append(change[1].strip("`"))
        if USE.match(statement):
            shown = (self.execute(f"SHOW CURRENT {what}").collect() for what in ("CATALOG", "DATABASE"))
            self.database = ".".join(quote_name(row[0]) for rows in shown for row in rows)
        return result

    def _python_files(self) -> str:
        return ",".join(
            map(str, filter(None, [self._functions_folder, self._configuration.get_string("python.files")]))
        )

    def _note_ended_jobs(self) -> None:
        for job in self._jobs:
            job.poll()
        self._jobs = [job for job in self._jobs if not job.has_ended and job.status != "FINISHED"]

    def _send_settings(self, engine: Engine) -> None:
        wanted = ({"python.executable": sys.executable} if engine.is_local else {}) | self._configuration.to_dict()
        if self._functions_folder:
            wanted["python.files"] = self._python_files()
        for key in self._sent | wanted:
            if wanted.get(key) == self._sent.get(key):
                continue
            if is_of_process(key):
                raise TableException(f"'{key}' must be set before the first statement")
            if key in wanted:
                TableResult(engine, f"SET {quote_text(key)} = {quote_text(wanted[key])}")
                self._sent[key] = wanted[key]
            else:
                TableResult(engine, f"RESET {quote_text(key)}")
                del self._sent[key]

    def ship(self, function: DeclaredFunction) -> str:
        """Pickles the function into a module among the session's files, and returns its name there."""
        import cloudpickle

        if self._functions_folder is None:
            self._functions_folder = Path(tempfile.mkdtemp(prefix="millrace-functions-"))
            shutil.copytree(Path(cloudpickle.__file__).parent, self._functions_folder / "cloudpickle")
        pickled = cloudpickle.dumps(function)
        module = f"millrace_function_{hashlib.sha256(pickled).hexdigest()[:16]}"
        # The code of a function runs only on the version of Python that has compiled it.
        version = sys.version_info[:2]
        refusal = f"the function was made by Python {version[0]}.{version[1]}: set 'python.executable' to that version"
        (self._functions_folder / f"{module}.py").write_text(
            f"import pickle, sys\nif sys.version_info[:2] != {version}: raise RuntimeError({refusal!r})\n"
            f"function = pickle.loads({pickled!r})\n"
        )
        self._sent.pop("python.files", None)  # A cluster is sent the folder anew.
        return f"{module}.function"

    def _end_with_program(self) -> None:
        """Jobs in the local engine would end with it, so a program that has come to its end waits for them."""
        if os.getpid() != self._owner:
            return
        failure = None
        try:
            has_raised = hasattr(sys, "last_value")
            while not has_raised and (jobs := [job for job in self._jobs if not job.has_ended]):
                for job in jobs:
                    with suppress(TimeoutError):
                        job.wait(100)
        except TableException as error:
            failure = error
        except KeyboardInterrupt:
            pass  # That is how an unbounded job is stopped.
        if self._engine:
            self._engine.close()
        if self._functions_folder:
            shutil.rmtree(self._functions_folder, ignore_errors=True)
        if failure:
            # Nothing else changes the exit status by now.
            print(f"error: {failure}", file=sys.stderr, flush=True)
            sys.stdout.flush()
            os._exit(1)
