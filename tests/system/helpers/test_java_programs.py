"""Programs that were compiled against Flink itself, under `millrace run` and `submit`."""

import shutil
import subprocess
import zipfile

import pytest

from devkit import maven
from devkit.cluster import millrace
from devkit.paths import MILLRACE, ROOT
from devkit.processes import wait_for

PROGRAMS = """import static org.apache.flink.table.api.Expressions.*;
import java.util.*;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.*;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.expressions.TimeIntervalUnit;
import org.apache.flink.table.functions.ScalarFunction;

public class Programs {
  public static class Tagged extends ScalarFunction {
    private final String tag;
    public Tagged(String tag) { this.tag = tag; }
    public String eval(String text) { return tag + text; }
  }

  static void show(Table table) {
    List<String> rows = new ArrayList<>();
    table.execute().collect().forEachRemaining(row -> rows.add(row.toString()));
    Collections.sort(rows);
    System.out.println(rows);
  }

  public static class Builders {
    public static void main(String[] arguments) {
      TableEnvironment tables = TableEnvironment.create(EnvironmentSettings.inBatchMode());
      Table sales = tables.fromValues(row("tea", 2), row("it's", 3), row("tea", 5)).as("item", "n");
      Table prices = tables.sqlQuery("SELECT * FROM (VALUES ('tea', 10), ('jam', 20)) AS t (what, price)");
      show(sales.groupBy($("item")).select($("item"), $("n").sum().as("total")));
      show(sales.leftOuterJoin(prices, $("item").isEqual($("what"))).select($("item"), $("n").times($("price"))));
      show(sales.filter($("n").isGreater(2)).select(call(new Tagged("#"), $("item"))));
      tables.createTemporarySystemFunction("tagged", new Tagged("@"));
      tables.createTemporaryView("sales", sales);
      show(tables.sqlQuery("SELECT DISTINCT tagged(item) FROM sales"));
      tables.executeSql("CREATE TABLE ticks (n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts) WITH ("
          + "'connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '24')");
      show(tables.from("ticks").window(Tumble.over(lit(10).seconds()).on($("ts")).as("w")).groupBy($("w"))
          .select($("w").start().extract(TimeIntervalUnit.SECOND), $("n").count()));
    }
  }

  public static class Orders {
    static void list(Table table) {
      List<Object> values = new ArrayList<>();
      table.execute().collect().forEachRemaining(row -> values.add(row.getField(0)));
      System.out.println(values);
    }

    public static void main(String[] arguments) {
      TableEnvironment tables = TableEnvironment.create(EnvironmentSettings.inBatchMode());
      Table table = tables.sqlQuery("SELECT * FROM (VALUES (1, 'b'), (2, NULL), (3, 'c'), (4, 'a')) AS t (n, s)");
      list(table.orderBy($("s")).filter($("n").isNotEqual(3)).select($("n")).as("m"));
      list(table.orderBy($("s").desc()).offset(1).fetch(2));
      list(table.limit(3).select($("n").count()));
    }
  }

  public static class Names {
    public static void main(String[] arguments) {
      TableEnvironment tables = TableEnvironment.create(EnvironmentSettings.inBatchMode());
      tables.executeSql("CREATE DATABASE other");
      tables.executeSql("CREATE VIEW v AS SELECT 1");
      tables.executeSql("CREATE VIEW other.v AS SELECT 2");
      tables.executeSql("CREATE TABLE printed (n INT) WITH ('connector' = 'blackhole')");
      Table first = tables.from("v");
      tables.useDatabase("other");
      Table second = tables.from("v");
      show(first);
      show(second);
      second.executeInsert("default_catalog.default_database.printed");
      try {
        tables.sqlQuery("SELECT absent FROM v");
      } catch (ValidationException wrong) {
        System.out.println("refused");
      }
      tables.executeSql("ALTER VIEW v AS SELECT 3");
      show(second);
    }
  }

  public static class Sleeps {
    public static void main(String[] arguments) throws Exception {
      System.out.println(ProcessHandle.current().pid());
      Thread.sleep(600_000);
    }
  }

  public static class Inserts {
    public static void main(String[] arguments) throws Exception {
      StreamExecutionEnvironment streams = StreamExecutionEnvironment.getExecutionEnvironment();
      streams.getConfig().enableObjectReuse();
      streams.setParallelism(2).enableCheckpointing(500);
      StreamTableEnvironment tables = StreamTableEnvironment.create(streams);
      tables.createTemporaryFunction("tagged", new Tagged(arguments[1]));
      tables.createTemporaryTable("words", TableDescriptor.forConnector("filesystem").format("csv")
          .schema(Schema.newBuilder().column("word", DataTypes.STRING()).build()).option("path", arguments[0]).build());
      tables.fromValues("a").executeInsert("words").await();
      tables.createStatementSet().addInsertSql("INSERT INTO words SELECT tagged('b')").execute();
    }
  }

  public static class Streams {
    public static void main(String[] arguments) {
      StreamExecutionEnvironment.getExecutionEnvironment().fromData(1, 2).print();
    }
  }

  public static class Converts {
    public static void main(String[] arguments) {
      StreamTableEnvironment tables = StreamTableEnvironment.create(StreamExecutionEnvironment.getExecutionEnvironment());
      tables.toDataStream(tables.sqlQuery("SELECT 1")).print();
    }
  }

  public static class Wrong {
    public static void main(String[] arguments) {
      TableEnvironment.create(EnvironmentSettings.inStreamingMode()).executeSql("SELECT * FROM absent");
    }
  }
}"""


@pytest.fixture(scope="module")
def jar(tmp_path_factory):
    built = maven.compile_jar({"Programs.java": PROGRAMS}, ROOT / "tools/java/flink/pom.xml")
    return shutil.copy(built, tmp_path_factory.mktemp("programs") / "programs.jar")


def words_in(folder):
    return sorted(word for path in folder.glob("part-*") for word in path.read_text().split())


def test_the_builders_of_the_table_api(jar):
    done = millrace("run", jar, "--class", "Programs$Builders")
    assert done.stdout.splitlines() == [
        "[+I[it's, 3], +I[tea, 7]]",
        "[+I[it's, null], +I[tea, 20], +I[tea, 50]]",
        "[+I[#it's], +I[#tea]]",
        "[+I[@it's], +I[@tea]]",
        "[+I[0, 10], +I[10, 10], +I[20, 5]]",
    ], done.stderr


def test_an_order_lasts_and_has_null_as_the_greatest(jar):
    done = millrace("run", jar, "--class", "Programs$Orders", "-Dparallelism.default=3")
    assert done.stdout.splitlines() == ["[4, 1, 2]", "[3, 1]", "[3]"], done.stderr


def test_a_table_never_reads_another_than_it_was_made_of(jar):
    done = millrace("run", jar, "--class", "Programs$Names")
    assert done.stdout.splitlines() == ["[+I[1]]", "[+I[2]]", "refused"], done.stderr
    assert "'v' has been dropped or changed" in done.stderr


def test_a_program_ends_when_the_command_is_killed(jar):
    with subprocess.Popen([MILLRACE, "run", jar, "--class", "Programs$Sleeps"], stdout=subprocess.PIPE) as command:
        assert int(command.stdout.readline()) != command.pid
        command.kill()
        command.communicate(timeout=60)  # The program holds the pipe open for as long as it lives.


def test_run_waits_for_the_jobs_of_the_manifests_class(jar, tmp_path):
    with zipfile.ZipFile(jar) as plain, zipfile.ZipFile(named := tmp_path / "named.jar", "w") as archive:
        archive.writestr("META-INF/MANIFEST.MF", "Main-Class: Programs$Inserts\n")
        for name in plain.namelist():
            if name.endswith(".class"):
                archive.writestr(name, plain.read(name))
    done = millrace("run", named, "--", tmp_path / "out", "--x")
    assert done.returncode == 0, done.stderr
    assert words_in(tmp_path / "out") == ["--xb", "a"]


def test_submit_sends_the_jobs_and_the_jar_to_a_cluster(jar, start_cluster, tmp_path):
    cluster = start_cluster(workers=1, manager_arguments=["--allow-libraries"])
    done = cluster.command("submit", jar, "--class", "Programs$Inserts", tmp_path / "out", "x")
    assert done.returncode == 0 and len(done.stdout.split()) == 1, done.stderr  # The job that is still running.
    wait_for("both jobs' rows", lambda: words_in(tmp_path / "out") == ["a", "xb"])


@pytest.mark.parametrize(
    ("flags", "causes"),
    [
        (["--class", "Programs$Streams"], ["fromData", "docs/java.md", "Programs$Streams.main"]),
        (["--class", "Programs$Converts"], ["toDataStream", "docs/java.md"]),
        (["--class", "Programs$Wrong"], ["absent", "Programs$Wrong.main"]),
        (["--class", "Absent"], ["Absent"]),
        ([], ["name one with --class"]),
    ],
)
def test_what_cannot_run_is_named(jar, flags, causes):
    done = millrace("run", jar, *flags)
    assert done.returncode == 1 and all(cause in done.stderr for cause in causes), done.stderr
