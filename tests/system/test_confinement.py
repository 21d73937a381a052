"""The paths that an operator lets scripts read and write."""

import secrets
import shutil
import subprocess

import pytest

from devkit.cluster import millrace
from devkit.paths import BUILD, MILLRACE

REFUSED = "scripts may not"


@pytest.fixture
def root(tmp_path):
    for folder in "in", "inner", "out", "private":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "rows.csv").write_text(folder + "\n")
    return tmp_path


def limits(root):
    return {
        "millrace.security.readable-paths": f"{root}/in; s3://lake/in",
        "millrace.security.writable-paths": f"file://{root}/out/",
    }


def run(root, script):
    return millrace("run", "-o", "csv", *[f"-D{key}={value}" for key, value in limits(root).items()], "-e", script)


def table(path, clause=""):
    options = f"'connector' = 'filesystem', 'path' = '{path}', 'format' = 'csv'"
    return f"CREATE TEMPORARY TABLE t (word STRING{', part STRING' if clause else ''}) {clause} WITH ({options});"


def test_a_script_reads_only_within_the_allowed_folders(root):
    (root / "in/alias").symlink_to(root / "out")
    assert run(root, table(f"{root}/in/alias") + "SELECT * FROM t").stdout == "op,word\n+I,out\n"
    (root / "in/door").symlink_to(root / "private")
    outside = ["private", "inner", "in/../private", "in/door", "in/door/rows.csv", "in/none/../door", "missing", "in"]
    for path in [f"{root}/{each}" for each in outside] + [f"file://{root}/private", "."]:
        done = run(root, table(path) + "SELECT * FROM t")
        assert REFUSED in done.stderr and "private" not in done.stdout, path


def test_a_prefix_in_a_bucket_ends_at_a_slash(root):
    assert REFUSED not in run(root, table("s3a://lake/in/day") + "EXPLAIN SELECT * FROM t").stderr
    for path in "s3://lake/inner", "s3://lake", "s3://lake/in/../secret", "s3://lakes/in":
        assert REFUSED in run(root, table(path) + "EXPLAIN SELECT * FROM t").stderr, path


def test_a_script_writes_only_within_the_writable_folders(root):
    assert run(root, table(f"{root}/out/new") + "INSERT INTO t VALUES ('x')").returncode == 0
    (root / "out/part=p").symlink_to(root / "private")
    (root / "out/dangling").symlink_to(root / "private/new")
    for path in "in", "out/part=p", "out/dangling", "out/dangling/deeper":
        assert REFUSED in run(root, table(f"{root}/{path}") + "INSERT INTO t VALUES ('x')").stderr, path
    partitioned = table(f"{root}/out", "PARTITIONED BY (part)")
    assert REFUSED in run(root, partitioned + "INSERT INTO t VALUES ('x', 'p')").stderr
    hinted = table(f"{root}/out") + f"INSERT INTO t /*+ OPTIONS('path' = '{root}/private') */ VALUES ('x')"
    assert REFUSED in run(root, hinted).stderr
    assert [each.name for each in (root / "private").iterdir()] == ["rows.csv"]


def test_overwriting_removes_nothing_that_is_out_of_reach(root, monkeypatch):
    batch = "SET 'execution.runtime-mode' = 'batch';"
    (hidden := root / "out/deeper/secrets").mkdir(parents=True)
    monkeypatch.setenv("MILLRACE_SECRETS_DIR", str(hidden))
    assert REFUSED in run(root, batch + table(f"{root}/out") + "INSERT OVERWRITE t VALUES ('x')").stderr
    assert hidden.exists()
    assert run(root, batch + table(f"{root}/out/beside") + "INSERT OVERWRITE t VALUES ('x')").returncode == 0


def test_a_protobuf_schema_imports_only_what_may_be_read(root):
    options = f"""'connector' = 'kafka', 'topic' = 't', 'properties.bootstrap.servers' = 'nowhere.invalid:1',
        'scan.startup.mode' = 'earliest-offset', 'format' = 'protobuf', 'protobuf.message-class-name' = 'Inner',
        'protobuf.schema-file' = '{root}/in/outer.proto'"""
    for folder in "out", "private":
        (root / folder / "inner.proto").write_text('syntax = "proto3"; message Inner { int32 n = 1; }')
        (root / "in/outer.proto").write_text(f'syntax = "proto3"; import "{folder}/inner.proto";')
        done = run(root, f"CREATE TABLE t (n INT) WITH ({options}); EXPLAIN SELECT * FROM t")
        assert done.returncode == (0 if folder == "out" else 1), done.stderr


TOPIC = "'connector' = 'kafka', 'topic' = 't', 'properties.bootstrap.servers' = '127.0.0.1:1', "
REGISTRY = "'value.format' = 'avro-confluent', 'value.avro-confluent.url' = 'http://127.0.0.1:1', "


@pytest.mark.parametrize(
    "options",
    [
        TOPIC + "'format' = 'csv', 'properties.ssl.key.location' = 'FILE'",
        TOPIC + "'format' = 'csv', 'properties.ssl.truststore.location' = 'FILE'",
        TOPIC + REGISTRY + "'value.avro-confluent.ssl.keystore.location' = 'FILE'",
        TOPIC + REGISTRY + "'value.avro-confluent.properties' = 'schema.registry.ssl.keystore.location:FILE'",
        TOPIC + "'format' = 'protobuf', 'protobuf.message-class-name' = 'M', 'protobuf.schema-file' = 'FILE'",
        "'connector' = 'jdbc', 'url' = 'jdbc:postgresql://localhost/db?sslkey=FILE'",
        "'connector' = 'jdbc', 'url' = 'jdbc:postgresql://localhost/db?sslkey=FILE%24%7Bsecret:a%7D'",
    ],
)
def test_files_that_options_name_are_confined_too(root, options):
    script = f"CREATE TABLE t (n INT) WITH ({options.replace('FILE', f'{root}/private/key')}); EXPLAIN SELECT * FROM t"
    assert REFUSED + " read the file that option" in run(root, script).stderr


def test_a_cluster_confines_its_workers_its_savepoints_and_its_libraries(start_cluster, root):
    own = [f"-D{key}={value}" for key, value in limits(root).items()]
    own[0] += f";{root}/cluster-0"
    cluster = start_cluster(workers=1, manager_arguments=[*own, "--allow-libraries"])

    def refuses(script):
        return REFUSED in cluster.command("submit", "--wait", "-e", "SET 'restart-strategy' = 'none';" + script).stderr

    (root / "out/part=p").symlink_to(root / "private")
    assert refuses(table(f"{root}/out", "PARTITIONED BY (part)") + "INSERT INTO t VALUES ('x', 'p')")

    endless = """CREATE TEMPORARY TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1');
        CREATE TEMPORARY TABLE nowhere (n INT) WITH ('connector' = 'blackhole');
        INSERT INTO nowhere SELECT * FROM ticks"""
    for key in "execution.checkpointing.dir", "state.savepoints.dir", "execution.state-recovery.path":
        assert refuses(f"SET '{key}' = '{root}/private';" + endless), key
    job = cluster.submit(endless)
    cluster.wait_for_state(job, "RUNNING")
    assert REFUSED in cluster.command("jobs", "savepoint", job, root / "in").stderr
    savepoint = cluster.command("jobs", "stop", job).stdout.strip()
    cluster.wait_for_state(cluster.submit(f"SET 'execution.state-recovery.path' = '{savepoint}';" + endless), "RUNNING")
    for path in savepoint, cluster.data / "jobs":
        assert refuses(table(path) + "SELECT * FROM t")

    for folder in "in", "out", "private":
        library = shutil.copy(BUILD / "libexample_functions.so", root / folder)
        done = cluster.command("submit", "-e", f"CREATE FUNCTION f AS 'Average' USING LIBRARY '{library}'")
        assert (done.returncode, REFUSED in done.stderr) == ((0, False) if folder == "in" else (1, True)), done.stderr


def test_without_lists_only_the_clusters_own_files_are_out_of_reach(start_cluster, root, monkeypatch):
    monkeypatch.setenv("MILLRACE_SECRETS_DIR", str(root / "private"))
    (token := root / "token").write_text("a-token-for-these-tests")
    cluster = start_cluster({"millrace.security.token-file": str(token)}, workers=1)
    (root / "in/door").symlink_to(cluster.data)
    environment = f"/proc/{cluster.manager.process.pid}/environ"
    own = [cluster.data / "jobs", root / "in/door/jobs", root / "out/../private", cluster.folder / "rpc-token"]
    for path in [*own, token, root, environment, "/proc/self/environ"]:
        for statement in "SELECT * FROM t", "INSERT INTO t VALUES ('x')":
            done = cluster.command("submit", "-e", table(path) + statement)
            assert REFUSED in done.stderr and done.stdout == "", path
    done = cluster.command("submit", "-o", "csv", "-e", table(root / "in/../out") + "SELECT * FROM t")
    assert done.stdout == "op,word\n+I,out\n", done.stderr
    assert REFUSED in millrace("run", "-e", table("/proc/self/environ") + "SELECT * FROM t").stderr


def test_a_file_that_only_a_worker_knows_for_a_secret_is_out_of_reach_through_its_folder(
    start_cluster, root, monkeypatch
):
    cluster = start_cluster(workers=0)
    monkeypatch.setenv("MILLRACE_SECRETS_DIR", str((root / "private").rename(root / "in/private")))
    cluster.add_worker()
    done = cluster.command("submit", "-e", table(root / "in") + "SELECT * FROM t")
    assert REFUSED in done.stderr and "private" not in done.stdout


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_server_beyond_loopback_allows_no_local_path_until_one_is_listed(start_cluster, root, is_listed):
    (token := root / "token").write_text(secrets.token_hex(16))
    arguments = ["--bind=0.0.0.0", *[f"-Dmillrace.security.readable-paths={root}/in"] * is_listed]
    cluster = start_cluster({"millrace.security.token-file": str(token)}, workers=0, manager_arguments=arguments)

    def allows(path):
        done = cluster.command("submit", "-e", table(path) + "EXPLAIN SELECT * FROM t")
        assert done.returncode == 0 or REFUSED in done.stderr, done.stderr
        return done.returncode == 0

    assert (allows(root / "in"), allows(root / "out"), allows("s3://lake/in")) == (is_listed, False, not is_listed)


def test_a_command_reads_its_own_standard_input():
    command = [MILLRACE, "run", "-o", "csv", "-e", table("/dev/stdin") + "SELECT * FROM t"]
    assert subprocess.run(command, input="piped\n", capture_output=True, text=True).stdout == "op,word\n+I,piped\n"
