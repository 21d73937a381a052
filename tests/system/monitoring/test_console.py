"""The web console in headless Chromium, against a real cluster.

With MILLRACE_SCREENSHOTS naming a folder, the tests leave a picture of each page there.
"""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from devkit.cluster import DIRECT
from devkit.kafka import create_topic, produce
from devkit.tables import file_options, table, topic_options

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script><b>bold</b> &amp;"
NUMBERS = table(
    "numbers", "n INT", {"connector": "datagen", "rows-per-second": 200, "fields.n.min": 1, "fields.n.max": 3}
)
HOLE = table("hole", "n INT", {"connector": "blackhole"})
INSERT = f"{NUMBERS}{HOLE}INSERT INTO hole SELECT * FROM numbers;"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(system_program):
    chromium = system_program("chromium", "chromium", "fonts-dejavu-core")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--no-proxy-server", "--disable-gpu"])
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """The test fails if the page throws, breaks its security policy, shows an alert or calls another host."""
    page = browser.new_page(viewport={"width": 1360, "height": 860})
    page.set_default_timeout(60_000)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on(
        "console", lambda line: line.type == "error" and "Failed to load" not in line.text and faults.append(line.text)
    )
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    yield page
    page.context.close()
    assert faults == []


def picture(page, name):
    if folder := os.environ.get("MILLRACE_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def write(page, sql):
    page.get_by_role("textbox", name="SQL").focus()
    page.keyboard.press("Control+A")
    page.keyboard.press("Delete")
    page.keyboard.insert_text(sql)


def run(page, sql):
    write(page, sql)
    page.keyboard.press("Control+Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def tab_to(page, target):
    for _ in range(40):
        if target.evaluate("element => element.matches(':focus')"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"the keyboard does not reach {target}")


def states(cluster):
    return [job["status"] for job in cluster.call("GET", "/jobs")["jobs"]]


def test_from_a_query_to_its_rows_its_graph_a_savepoint_and_its_end(page, cluster):
    page.goto(cluster.url)
    page.get_by_role("link", name="Write a query").click()
    run(
        page,
        f"SET 'execution.checkpointing.interval' = '200 ms';\n{NUMBERS}SELECT n, COUNT(*) AS seen FROM numbers GROUP BY n;",
    )
    result = page.get_by_role("region", name="SELECT n")
    counts = result.locator("tbody td:nth-child(2)")
    expect(counts).to_have_count(3)
    before = counts.first.inner_text()
    expect(counts.first).not_to_have_text(before)
    assert sorted(result.locator("tbody td:nth-child(1)").all_inner_texts()) == ["1", "2", "3"]
    page.get_by_role("region", name="Tables").get_by_text("numbers").click()
    expect(page.get_by_role("region", name="Tables")).to_contain_text("nINT")
    picture(page, "sql")
    button(page, "Changelog").click()
    expect(result.get_by_role("cell", name="-U").first).to_be_visible()

    page.get_by_role("link", name="Open its job").click()
    aggregate = page.get_by_role("button", name="Aggregate")
    expect(aggregate).to_contain_text(re.compile(r"[1-9]\d* → [1-9].* rows/s.*state \d"))
    aggregate.click()
    expect(page.get_by_role("region", name="Subtasks")).to_contain_text("Aggregate")
    expect(page.get_by_role("img", name="Throughput over time").locator("canvas")).to_be_visible()
    expect(page.get_by_role("img", name="Checkpoint time over time")).to_be_visible()

    button(page, "Savepoint").click()
    picture(page, "savepoint")
    button(page, "Take savepoint").click()
    assert any(Path(page.get_by_role("region", name="Savepoints").locator("code").inner_text()).iterdir())

    button(page, "Cancel job").click()
    button(page, "Cancel it").click()
    expect(page.locator(".heading .badge")).to_have_text("Canceled")
    assert states(cluster) == ["CANCELED"]


def test_a_job_shows_its_diagnosis_lag_and_failure_and_is_rescaled(page, start_cluster, brokers):
    cluster = start_cluster({"millrace.diagnosis.delay": "500 ms"})
    topic = create_topic(brokers, 2)
    produce(brokers, topic, [{"value": json.dumps({"page": "/", "ts": "2024-05-01 10:00:00"}), "partition": 0}])
    job = cluster.submit(f"""SET 'pipeline.name' = 'views'; SET 'parallelism.default' = '2';
        {table("clicks", "page STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts", topic_options(brokers, topic), {"scan.startup.mode": "earliest-offset"})}
        {table("views", "page STRING, n BIGINT", {"connector": "blackhole"})}
        INSERT INTO views SELECT page, COUNT(*) FROM TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
        GROUP BY page, window_start, window_end""")
    page.goto(cluster.url + "/#/workers")
    expect(page.get_by_role("cell", name="1 of 2")).to_have_count(2)
    picture(page, "workers")
    page.get_by_role("link", name="Jobs").click()
    expect(page.get_by_role("region", name="Running")).to_contain_text("holds the watermark back")
    picture(page, "jobs")
    page.get_by_role("link", name="views").click()
    expect(page.get_by_role("region", name="Diagnosis")).to_contain_text("table.exec.source.idle-timeout")
    expect(page.get_by_role("cell", name=topic)).to_have_count(2)
    expect(page.get_by_role("img", name="Lag over time")).to_be_visible()
    picture(page, "job")

    button(page, "Rescale").click()
    page.get_by_label("Parallelism").fill("3")
    page.keyboard.press("Enter")
    expect(page.get_by_text("now runs at parallelism 3")).to_be_visible()
    assert len(cluster.subtasks(job, "WindowAggregate")) == 3

    produce(brokers, topic, [{"value": "not JSON", "partition": 1}])
    expect(page.get_by_role("region", name="Failures")).to_contain_text("partition 1, offset 0")
    picture(page, "failed")


def test_names_and_values_stay_text(page, cluster, tmp_path):
    (tmp_path / "rows").mkdir()
    (tmp_path / "rows/1").write_text(json.dumps({"<i>": MARKUP}))
    ddl = table("`<script>`", "`<i>` STRING", file_options(tmp_path / "rows"), {"source.monitor-interval": "1 h"})
    page.goto(cluster.url + "/#/sql")
    run(page, f"SET 'pipeline.name' = '{MARKUP}';\n{ddl}")
    tables = page.get_by_role("region", name="Tables")
    tables.get_by_text("<script>").click()
    expect(tables.get_by_role("term")).to_have_text("<i>")
    button(page, "Write a query").click()
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("cell")).to_have_text(MARKUP)
    expect(page.get_by_role("columnheader")).to_have_text("<i>")
    page.get_by_role("link", name="Open its job").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator(".operator").first).to_contain_text("<script>")
    assert page.locator("main :is(script, img, b, i)").count() == 0
    page.get_by_role("link", name="Jobs").click()
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    assert page.locator("main :is(script, img, b, i)").count() == 0

    with DIRECT.open(cluster.url, timeout=60) as response:
        policy = response.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_an_error_is_marked_where_it_is_and_names_are_completed(page, cluster):
    page.goto(cluster.url + "/#/sql")
    run(page, f"{NUMBERS}SELECT n,\n  '🙂', n + nn FROM numbers;\nSELECT 'never run';")
    expect(page.get_by_role("alert")).to_have_text("Line 3: unknown column 'nn'Did you mean 'n'?")
    expect(page.locator(".cm-lintRange-error")).to_have_text("nn")
    assert states(cluster) == []
    picture(page, "error")

    page.keyboard.press("Control+End")
    page.keyboard.press("Control+Shift+Enter")
    expect(page.get_by_role("cell")).to_have_text("never run")
    expect(page.locator(".cm-lintRange-error")).to_have_count(0)

    run(page, "SET 'taskmanager.memory.process.size' = '1g'")
    expect(page.get_by_role("note")).to_contain_text("taskmanager.memory.process.size")

    write(page, "SELECT * FROM ")
    page.keyboard.type("num")
    expect(page.get_by_role("option", name="numbers")).to_be_visible()


def test_a_result_follows_deletions_and_keeps_only_the_newest_rows(page, cluster):
    page.goto(cluster.url + "/#/sql")
    run(page, "SELECT k FROM (VALUES 'a', 'b', 'c', 'b', 'd') AS t(k) GROUP BY k HAVING COUNT(*) = 1")
    expect(page.get_by_text("Finished")).to_be_visible()
    assert sorted(page.get_by_role("cell").all_inner_texts()) == ["a", "c", "d"]

    sequence = {
        "connector": "datagen",
        "rows-per-second": 10**6,
        "fields.n.kind": "sequence",
        "fields.n.start": 1,
        "fields.n.end": 25_000,
    }
    run(page, table("many", "n INT", sequence) + "SELECT * FROM many")
    expect(page.get_by_text("10,000 rows; only the newest 10,000 are kept")).to_be_visible()
    expect(page.get_by_role("cell").first).to_have_text("15001")
    button(page, "Next").click()
    expect(page.get_by_role("cell").first).to_have_text("15101")


def test_the_keyboard_alone_runs_and_stops_a_query_and_leaving_stops_one_too(page, cluster):
    page.goto(cluster.url)
    tab_to(page, page.get_by_role("link", name="SQL"))
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_role("textbox", name="SQL"))
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("columnheader", name="total")).to_be_visible()
    tab_to(page, button(page, "Stop"))
    page.keyboard.press("Space")
    cluster.manager.wait_until("the query to end", lambda: states(cluster) == ["CANCELED"])

    tab_to(page, page.get_by_role("button", name="Run Ctrl"))
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_role("link", name="Open its job"))
    expect(page.get_by_text("Running", exact=True)).to_be_visible()
    cluster.manager.wait_until("the second query", lambda: states(cluster) == ["CANCELED", "RUNNING"])
    page.goto("about:blank")
    cluster.manager.wait_until("that to end too", lambda: states(cluster) == ["CANCELED"] * 2)


def test_a_token_is_asked_for_and_the_theme_follows_the_system_or_a_choice(page, start_cluster, tmp_path):
    token = "a-token-for-this-test-only"
    (tmp_path / "token").write_text(token)
    cluster = start_cluster({"millrace.security.token-file": str(tmp_path / "token")}, workers=1)
    page.emulate_media(color_scheme="dark")
    page.goto(cluster.url + "/#/sql")
    page.get_by_label("Token", exact=True).fill("another-token-altogether")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    picture(page, "token")
    page.get_by_label("Token", exact=True).fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    run(page, "SELECT 6 * 7")
    expect(page.get_by_role("cell")).to_have_text("42")
    picture(page, "dark")

    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 20, 24)")
    page.get_by_label("Theme").select_option("light")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 246, 248)")
    button(page, "Sign out").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    assert "6 * 7" in page.evaluate("JSON.stringify(sessionStorage)")
    assert token not in page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")


def test_a_frozen_job_manager_leaves_a_page_that_says_it_is_old(page, cluster):
    page.goto(f"{cluster.url}/#/jobs/{cluster.submit(INSERT)}")
    expect(button(page, "Cancel job")).to_be_enabled()
    cluster.manager.process.send_signal(signal.SIGSTOP)
    expect(page.get_by_role("alert")).to_have_text(re.compile(r"does not answerThis page is [\d.]+ s old"))
    expect(button(page, "Cancel job")).to_be_disabled()
    cluster.manager.process.send_signal(signal.SIGCONT)
    expect(button(page, "Cancel job")).to_be_enabled()


def test_enter_takes_no_completion_that_was_not_chosen(page, cluster):
    page.goto(cluster.url + "/#/sql")
    write(page, "SELECT ")
    page.keyboard.type("ca")
    expect(page.get_by_role("option", name="cardinality")).to_be_visible()
    expect(page.get_by_role("listbox").get_by_role("option", selected=True)).to_have_count(0)
    page.keyboard.press("Enter")
    expect(page.locator(".cm-line")).to_have_text(["SELECT ca", ""])


def test_a_double_click_submits_once_and_a_failed_insert_says_so(page, cluster):
    page.goto(cluster.url + "/#/sql")
    write(page, "SET 'restart-strategy.type' = 'none';" + INSERT.replace("*", "n / (n - n)"))
    page.get_by_role("button", name="Run Ctrl").dblclick(delay=100)
    step = page.get_by_role("region", name="INSERT")
    expect(step.locator(".badge")).to_have_text("Failed")
    expect(step.get_by_role("alert")).to_contain_text("by zero")
    assert states(cluster) == ["FAILED"]


def test_an_edited_script_runs_again_and_null_is_no_text(page, cluster):
    page.goto(cluster.url + "/#/sql")
    for value, shown in [("'<NULL>'", "<NULL>"), ("CAST(NULL AS STRING)", "NULL")]:
        run(page, f"-- A view.\nCREATE VIEW v AS SELECT {value};\nSELECT * FROM v;")
        expect(page.get_by_role("cell")).to_have_text(shown)


def test_a_query_outlasts_a_network_cut_and_says_what_it_holds_up_and_how_it_ended(page, cluster):
    page.goto(cluster.url + "/#/sql")
    run(page, f"{NUMBERS}SELECT COUNT(*) FROM numbers; SELECT 1;")
    expect(page.get_by_text("1 statement after this one will run only if this query finishes")).to_be_visible()
    count = page.get_by_role("cell")
    expect(count).to_be_visible()
    page.context.set_offline(True)
    expect(page.get_by_text("The job manager does not answer").first).to_be_visible()
    before = count.inner_text()
    page.context.set_offline(False)
    expect(count).not_to_have_text(before)
    cluster.command("jobs", "cancel", cluster.call("GET", "/jobs")["jobs"][0]["id"])
    expect(page.get_by_role("region", name="SELECT COUNT").locator(".badge")).to_have_text("Canceled")
    expect(page.get_by_text("1 statement after this one did not run")).to_be_visible()


def test_a_jobs_page_claims_no_change_no_rate_and_no_room_that_it_lacks(page, cluster):
    job = cluster.submit(f"{NUMBERS}{HOLE}INSERT INTO hole SELECT n FROM numbers UNION ALL SELECT n + 1 FROM numbers")
    cluster.wait_for_checkpoint(job)
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(f"{cluster.url}/#/jobs/{job}")
    button(page, "Rescale").click()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing has changed")).to_be_visible()
    assert page.locator(".graph").evaluate("graph => graph.scrollWidth <= graph.clientWidth")
    throughput = page.get_by_role("region", name="Throughput")
    expect(throughput).to_contain_text("/s")
    cluster.command("jobs", "cancel", job)
    expect(throughput).not_to_contain_text("/s")
    kept = cluster.job(job)["millrace"]["retained-checkpoint"]["location"]
    expect(page.get_by_role("region", name="Retained checkpoint")).to_contain_text(kept)
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.locator(".heading").evaluate("heading => heading.scrollWidth <= heading.clientWidth")


def test_the_focus_stays_on_its_job_when_another_appears(page, cluster):
    cluster.submit("SET 'pipeline.name' = 'first';" + INSERT)
    page.goto(cluster.url)
    page.get_by_role("link", name="first").focus()
    cluster.submit("SET 'pipeline.name' = 'second';" + INSERT)
    expect(page.get_by_role("link", name="second")).to_be_visible()
    expect(page.get_by_role("link", name="first")).to_be_focused()


def test_a_wrong_option_is_marked_where_it_is_written(page, cluster):
    page.goto(cluster.url + "/#/sql")
    run(
        page,
        "SELECT 1; CREATE TABLE t (n INT) -- 'rows-per-secund'\nWITH ('connector' = 'datagen', 'rows-per-secund' = '1');\nSELECT * FROM t;",
    )
    expect(page.get_by_role("alert")).to_contain_text("Line 2: table t: unknown option")
    expect(page.locator(".cm-lintRange-error")).to_have_text("'rows-per-secund'")
    run(
        page,
        "SELECT 1; CREATE TABLE t (n INT) WITH ('connector' = 'datagen', 'number-of-rows' = 'x'); SELECT * FROM t;",
    )
    expect(page.locator(".cm-lintRange-error")).to_have_text("'number-of-rows'")


def test_the_rows_of_order_by_with_a_limit_are_in_order(page, cluster):
    page.goto(cluster.url + "/#/sql")
    values = "(VALUES (9, 'a'), (100, 'b'), (-5, 'c'), (CAST(NULL AS INT), 'd'), (10, 'e'), (10, 'f')) AS t(n, k)"
    run(page, f"SELECT n, k FROM {values} ORDER BY n DESC NULLS FIRST, k DESC LIMIT 5")
    expect(page.get_by_role("cell")).to_have_text(["NULL", "d", "100", "b", "10", "f", "10", "e", "9", "a"])
    run(page, f"SELECT k FROM {values} ORDER BY n LIMIT 5")
    expect(page.get_by_text("select all that ORDER BY names to see them in order")).to_be_visible()


def test_an_operators_state_is_looked_up_beside_it_and_the_job_shows_its_sql(page, cluster):
    sink = table("sums", "k STRING, total BIGINT", {"connector": "blackhole"})
    query = "SELECT k, COUNT(*) AS total FROM (SELECT 'it''s ' || CAST(n AS STRING) AS k FROM numbers) GROUP BY k"
    job = cluster.submit(f"{NUMBERS}{sink}INSERT INTO sums {query}")
    cluster.wait_for_checkpoint(job)
    page.goto(f"{cluster.url}/#/jobs/{job}")
    expect(page.get_by_role("region", name="SQL", exact=True)).to_contain_text(query)
    page.locator(".graph").get_by_role("button", name=re.compile("Aggregate")).last.click()
    state = page.get_by_role("region", name="State: aggregate_1")
    button(page, "Show rows").click()
    expect(state).to_contain_text("3 rows, as of the last checkpoint")
    state.get_by_label("k").fill("it's 2")
    page.keyboard.press("Enter")
    expect(state.get_by_role("cell")).to_have_text(["it's 2", re.compile(r"\d+"), re.compile(r"\d+")])
    picture(page, "state")


def test_a_jobs_past_outlasts_a_rescale_and_its_job_manager_and_it_is_dismissed(page, cluster):
    def rows_read():
        return cluster.job(job)["vertices"][0]["metrics"]["write-records"]

    job = cluster.submit(INSERT)
    before = cluster.manager.wait_until("rows", lambda: (rows := rows_read()) > 400 and rows or None)
    savepoint = cluster.command("jobs", "savepoint", job).stdout.strip()
    assert cluster.command("jobs", "rescale", job, "-p", "2").returncode == 0
    assert rows_read() >= before
    cluster.workers[0].kill()
    cluster.workers[1].kill()
    cluster.add_worker()
    cluster.manager.wait_until("a failure", lambda: cluster.job(job)["millrace"]["failures"] or None)
    cluster.manager.wait_until("a restart", lambda: cluster.job(job)["millrace"]["restarts"] or None)
    cluster.wait_for_checkpoint(job)
    cluster.manager.kill()
    cluster.restart_manager()

    page.goto(f"{cluster.url}/#/jobs/{job}")
    expect(page.get_by_role("region", name="Savepoints")).to_contain_text(savepoint)
    expect(page.get_by_role("region", name="Failures")).to_contain_text("task manager")
    assert rows_read() >= before
    # Nobody knows how far a generator is behind.
    expect(page.get_by_text("0 messages")).to_have_count(0)
    cluster.command("jobs", "cancel", job)
    button(page, "Dismiss").click()
    button(page, "Dismiss it").click()
    expect(page.get_by_text("No job is running")).to_be_visible()
    assert states(cluster) == []
