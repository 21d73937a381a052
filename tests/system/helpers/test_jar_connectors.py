"""Connectors and formats from jars: the test's own, in Workshop.java, and Flink's for JDBC."""

import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from devkit import kafka, maven
from devkit.cluster import millrace
from devkit.paths import BUILD, ROOT
from devkit.processes import Server, free_port, is_listening, wait_for
from devkit.tables import failure, rows, table, topic_options

COLUMNS = "split INT, n INT, ts TIMESTAMP(3), detail ROW<name STRING, minus INT>"
STYLES = ["new", "function", "format"]


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    """The statement that adds its jar."""
    source = Path(__file__).with_name("Workshop.java")
    jar = shutil.copy(
        maven.compile_jar({source.name: source.read_text()}, ROOT / "tools/java/flink/pom.xml"),
        tmp_path_factory.mktemp("workshop"),
    )
    with zipfile.ZipFile(jar, "a") as archive:
        archive.writestr("META-INF/services/org.apache.flink.table.factories.Factory", "Workshop\nWorkshop$Pair\n")
    return f"ADD JAR '{jar}';"


def counts(more_columns="", **options):
    return table("counts", COLUMNS + more_columns, {"connector": "workshop", **options})


def ledger(folder, **options):
    folder.mkdir(exist_ok=True)
    return table("ledger", "split INT, n INT", {"connector": "workshop", "path": folder, **options})


def committed(folder):
    return sorted(line for path in folder.glob("[!.]*") for line in path.read_text().splitlines())


def all_lines(splits, count):
    return sorted(f"+I {split} {n}" for split in range(splits) for n in range(count))


def test_a_source_is_told_its_columns_and_metadata_and_gets_its_secrets(workshop, monkeypatch):
    monkeypatch.setenv("MILLRACE_SECRET_WORKSHOP", "seven77")
    metadata = ", size INT METADATA FROM 'password-length', origin STRING METADATA"
    script = workshop + counts(metadata, rows=2, splits=1, password="${secret:WORKSHOP}")
    origin = "n detail origin password-length"
    assert rows(script + "SELECT origin, detail.minus, n, size FROM counts") == [(origin, 0, 0, 7), (origin, -1, 1, 7)]


def test_each_split_has_its_own_watermark(workshop):
    script = (
        workshop + "SET 'pipeline.auto-watermark-interval' = '1 ms';" + counts(", WATERMARK FOR ts AS ts", rows=20000)
    )
    query = """SELECT COUNT(*) FROM TUMBLE(TABLE counts, DESCRIPTOR(ts), INTERVAL '5000' SECOND(4))
        GROUP BY window_start, window_end"""
    assert rows(script + query) == [(10000,)] * 4


@pytest.mark.parametrize("style", STYLES)
def test_a_source_and_a_sink_are_exact_through_crashes(workshop, style, tmp_path):
    (script := tmp_path / "script.sql").write_text(
        "SET 'parallelism.default' = '2';"
        + workshop
        + counts(style=style, splits=5, rows=3000)
        + ledger(tmp_path / "out")
        + "INSERT INTO ledger SELECT split, n FROM counts"
    )
    subprocess.run([BUILD / "restore_drill", script, "700", "4000"], check=True, timeout=120)
    assert committed(tmp_path / "out") == all_lines(5, 3000)


@pytest.mark.parametrize("style", STYLES[:2])
def test_they_are_exact_through_kills_and_a_rescale(workshop, style, start_cluster, helpers, tmp_path):
    cluster = start_cluster({"parallelism.default": "2"}, manager_arguments=["--allow-libraries"])
    gate, out = tmp_path / "gate", tmp_path / "out"

    def open_gate(to):
        (draft := tmp_path / "draft").write_text(str(to))
        draft.rename(gate)

    def let_through(to):
        open_gate(to)
        wait_for("its rows", lambda: any(line.endswith(f" {to - 1}") for line in committed(out)))

    open_gate(0)
    script = workshop + counts(style=style, splits=7, rows=400, path=gate) + ledger(out)
    job = cluster.submit(script + "INSERT INTO ledger SELECT split, n FROM counts")
    let_through(100)
    open_gate(150)
    cluster.workers[0].kill()
    let_through(200)
    open_gate(250)
    cluster.manager.kill()
    cluster.restart_manager()
    cluster.add_worker()
    let_through(300)
    cluster.command("jobs", "rescale", job, "-p", "3").check_returncode()
    open_gate(400)
    cluster.wait_for_state(job, "FINISHED")
    assert committed(out) == all_lines(7, 400)
    wait_for("the helpers to end", lambda: not helpers())


def test_an_output_format_takes_changes(workshop, tmp_path):
    script = workshop + counts(splits=1, rows=2) + ledger(tmp_path, style="format")
    rows(script + "INSERT INTO ledger SELECT split, MAX(n) FROM counts GROUP BY split")
    assert (tmp_path / "lines").read_text() == "+I 0 0\n-U 0 0\n+U 0 1\n"


def test_an_asynchronous_lookup_takes_keys_of_a_wider_type(workshop):
    query = """SELECT k, split, detail.name FROM (SELECT k, PROCTIME() AS now FROM (VALUES (1), (NULL), (7), (4294967297), (1)) AS t (k))
        LEFT JOIN counts FOR SYSTEM_TIME AS OF now ON k = n"""
    found = [(1, 0, "d1"), (1, 1, "d1")]
    assert rows(workshop + counts() + query) == [
        *found,
        (None, None, None),
        (7, None, None),
        (4294967297, None, None),
        *found,
    ]


def test_a_sink_may_attach_itself_to_a_stream(workshop, tmp_path):
    rows(workshop + ledger(tmp_path / "ledger", style="attached") + "INSERT INTO ledger VALUES (1, 2); SELECT 1")
    assert committed(tmp_path / "ledger") == ["+I 1 2"]


def test_a_sink_is_told_the_columns_that_an_insert_lists(workshop, tmp_path):
    assert "write [[1]]" in failure(workshop + ledger(tmp_path, style="targets") + "INSERT INTO ledger (n) VALUES (1)")


def test_a_source_functions_rows_keep_their_order_through_a_rescale(workshop, start_cluster, tmp_path):
    """The function is far ahead of a job that takes each row's predecessor, so rows wait for it at each barrier."""
    cluster = start_cluster({"parallelism.default": "1"}, manager_arguments=["--allow-libraries"])
    script = (
        workshop + counts(", now AS PROCTIME()", style="function", splits=1, rows=2**31 - 1) + ledger(tmp_path / "out")
    )
    job = cluster.submit(f"""{script} INSERT INTO ledger SELECT n - previous, n FROM (
        SELECT n, LAG(n) OVER (PARTITION BY split ORDER BY now) AS previous FROM counts)
        WHERE n - previous <> 1 OR MOD(n, 20000) = 1""")
    wait_for("rows", lambda: committed(tmp_path / "out"))
    cluster.command("jobs", "rescale", job, "-p", "3").check_returncode()
    before = len(committed(tmp_path / "out"))
    wait_for("more rows", lambda: len(committed(tmp_path / "out")) > before + 2)
    cluster.command("jobs", "cancel", job).check_returncode()
    assert {line.split()[1] for line in committed(tmp_path / "out")} == {"1"}


def test_what_cannot_run_is_named_and_no_secret_is_shown(workshop, tmp_path):
    insert = "INSERT INTO ledger VALUES (1, 2)"
    assert "'workshop' needs a DataStream topology" in failure(workshop + ledger(tmp_path, style="topology") + insert)
    message = failure(workshop + ledger(tmp_path, colour="red", password="hunter22") + insert)
    assert "table ledger" in message and "colour" in message and "hunter22" not in message
    assert "unknown connector 'workshops'" in failure(workshop + counts(connector="workshops") + "SELECT * FROM counts")


def test_check_notes_a_table_that_may_need_a_jar(workshop, tmp_path):
    (script := tmp_path / "job.sql").write_text(workshop + counts(colour="red") + "SELECT * FROM counts")
    assert re.findall(r": (\w+): (.*)", millrace("check", script).stdout) == [
        ("note", "not checked further, because counts may need a jar")
    ]
    assert re.search("error: table counts.*colour", millrace("check", "--allow-libraries", script).stdout, re.S)


def test_a_format_serves_a_built_in_connector(workshop, brokers, tmp_path):
    (tmp_path / "pairs").write_text("a:1\n# none\nb:2\n")
    topic = kafka.create_topic(brokers, 1)
    in_file = {"connector": "filesystem", "path": tmp_path / "pairs", "format": "pair", "pair.between": ":"}
    bounded = {"scan.startup.mode": "earliest-offset", "scan.bounded.mode": "latest-offset"}
    script = workshop + table("file", "k STRING, n INT", in_file)
    script += table("topic", "k STRING, n INT", topic_options(brokers, topic, "pair"), bounded)
    assert rows(script + "INSERT INTO topic SELECT * FROM file; SELECT n FROM topic") == [(1,), (2,)]
    assert [message.value() for message in kafka.read_all(brokers, topic)] == [b"a=1", b"b=2"]
    (tmp_path / "pairs").write_text("a:1\nb:two\n")
    assert re.search("line 2.*NumberFormatException", failure(script + "SELECT * FROM file"), re.S)


def test_flinks_jdbc_connector_writes_scans_and_looks_up_in_derby(tmp_path):
    jars, port = maven.jars_of(ROOT / "tools/java/derby/pom.xml"), free_port()
    java = [maven.java(), "-XX:TieredStopAtLevel=1", f"-Dderby.system.home={tmp_path}", "-cp", f"{jars}/*"]
    derby = Server(
        [*java, "org.apache.derby.drda.NetworkServerControl", "start", "-h", "127.0.0.1", "-p", port], tmp_path / "log"
    )
    try:
        derby.wait_until("Derby to listen", lambda: is_listening(port))
        url = f"jdbc:derby://127.0.0.1:{port}/shop"
        create = f"CONNECT '{url};create=true'; CREATE TABLE totals (k INT PRIMARY KEY, name VARCHAR(9), total DECIMAL(9, 2));"
        subprocess.run([*java, "org.apache.derby.tools.ij"], input=create, text=True, check=True)
        options = {
            "connector": "jdbc",
            "url": url,
            "table-name": "totals",
            "driver": "org.apache.derby.jdbc.ClientDriver",
        }
        script = f"SET 'pipeline.jars' = '{';'.join(map(str, jars.iterdir()))}';"
        script += table("totals", "k INT PRIMARY KEY NOT ENFORCED, name STRING, total DECIMAL(9, 2)", options)
        sales = "(VALUES (1, 'lamp', 1.5), (2, 'Öl', 2.25), (1, 'lamp', 4), (3, 'rug', 9), (3, 'rug', 9)) AS t (k, name, price)"
        script += f"INSERT INTO totals SELECT k, MAX(name), SUM(price) FROM {sales} GROUP BY k HAVING SUM(price) < 10;"
        script += """SELECT k, CAST(total AS STRING) FROM totals UNION ALL
            SELECT -id, name FROM (SELECT id, PROCTIME() AS now FROM (VALUES (2), (3)) AS t (id))
            JOIN totals FOR SYSTEM_TIME AS OF now ON id = k"""
        assert sorted(rows(script)) == [(-2, "Öl"), (1, "5.50"), (2, "2.25")]
    finally:
        derby.kill()


def test_flinks_kafka_source_is_exact_through_a_kill_and_a_rescale(workshop, brokers, start_cluster, tmp_path):
    """The built-in connector would win under the name 'kafka', so a subclass gives the factory another."""
    pom = ROOT / "tools/java/kafka-connector/pom.xml"
    renamed = """public class Theirs extends org.apache.flink.streaming.connectors.kafka.table.KafkaDynamicTableFactory {
        public String factoryIdentifier() { return "theirs"; } }"""
    jar = shutil.copy(maven.compile_jar({"Theirs.java": renamed}, pom), tmp_path / "theirs.jar")
    with zipfile.ZipFile(jar, "a") as archive:
        archive.writestr("META-INF/services/org.apache.flink.table.factories.Factory", "Theirs\n")
    topic, out = kafka.create_topic(brokers, 3), tmp_path / "out"

    def send(start):
        kafka.produce(
            brokers, topic, ({"partition": n % 3, "value": f'{{"n": {n // 3}}}'} for n in range(start, start + 3000))
        )

    jars = [jar, *(path for path in maven.jars_of(pom).iterdir() if re.search("kafka|jackson", path.name))]
    script = workshop + f"SET 'pipeline.jars' = '{';'.join(map(str, jars))}';" + ledger(out)
    options = {"connector": "theirs", "scan.startup.mode": "earliest-offset"}
    script += table("topic", "n INT, `partition` INT METADATA", topic_options(brokers, topic), options)
    cluster = start_cluster({"parallelism.default": "2"}, manager_arguments=["--allow-libraries"])
    job = cluster.submit(script + "INSERT INTO ledger SELECT `partition`, n FROM topic")
    send(0)
    wait_for("the first rows", lambda: committed(out))
    send(3000)
    cluster.workers[0].kill()
    wait_for("the next rows", lambda: len(committed(out)) >= 6000)
    cluster.command("jobs", "rescale", job, "-p", "1").check_returncode()
    send(6000)
    wait_for("the last rows", lambda: len(committed(out)) >= 9000)
    assert committed(out) == all_lines(3, 3000)
