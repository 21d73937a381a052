package millrace.takeover;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.internal.TableEnvironmentInternal;
import org.apache.flink.table.operations.Operation;
import org.apache.flink.table.operations.StatementSetOperation;

/**
 * Tells Millrace what Flink's own classes know of a job: the plan of its script, and the content of its savepoint. It
 * runs no job, and decides nothing.
 *
 * <p>The arguments are the savepoint and a working folder. That holds the script as statement-0, statement-1 and so
 * on, of which the last is the job's. It gets plan.json and the files of {@link SavepointDump}, or else the file
 * "error".
 */
public final class Main {
  private static final Pattern SET = Pattern.compile("(?is)SET\\s+'((?:[^']|'')*)'\\s*=\\s*'((?:[^']|'')*)'");
  private static final Pattern COMMENTS = Pattern.compile("(?s)^(\\s|--[^\n]*|/\\*.*?\\*/)+");
  private static final Pattern OLD_SET = Pattern.compile("(?is)^BEGIN\\s+STATEMENT\\s+SET\\s*;");

  private Main() {}

  public static void main(String[] arguments) throws Exception {
    Path folder = Path.of(arguments[1]);
    String step = "cannot read the savepoint";
    try {
      new SavepointDump(folder).write(arguments[0]);
      step = "cannot plan the script";
      Files.writeString(folder.resolve("plan.json"), plan(readStatements(folder)));
    } catch (Exception | LinkageError failure) {
      Files.writeString(folder.resolve("error"), step + ": " + rootCause(failure));
    }
    System.exit(0);
  }

  private static List<String> readStatements(Path folder) throws Exception {
    List<String> statements = new ArrayList<>();
    for (Path file; Files.exists(file = folder.resolve("statement-" + statements.size()));) {
      statements.add(COMMENTS.matcher(Files.readString(file)).replaceFirst("").replaceFirst(";\\s*$", "").trim());
    }
    return statements;
  }

  private static String plan(List<String> statements) {
    var tables = (TableEnvironmentInternal) TableEnvironment.create(new Configuration());
    for (String statement : statements.subList(0, statements.size() - 1)) {
      Matcher set = SET.matcher(statement);
      if (set.matches()) {
        tables.getConfig().set(set.group(1).replace("''", "'"), set.group(2).replace("''", "'"));
      } else {
        tables.executeSql(statement);
      }
    }
    String job = OLD_SET.matcher(statements.get(statements.size() - 1)).replaceFirst("EXECUTE STATEMENT SET BEGIN");
    Operation parsed = tables.getParser().parse(job).get(0);
    if (parsed instanceof StatementSetOperation) {
      return tables.compilePlan(((StatementSetOperation) parsed).getOperations()).asJsonString();
    }
    return tables.compilePlanSql(job).asJsonString();
  }

  /** The outer messages of a failure may list a table's options, and with them its secrets. */
  private static String rootCause(Throwable failure) {
    Throwable cause = failure;
    while (cause.getCause() != null && cause.getCause().getMessage() != null) {
      cause = cause.getCause();
    }
    String message = String.valueOf(cause.getMessage()).split("Table options are:")[0].trim();
    return cause instanceof LinkageError || cause instanceof ClassNotFoundException
        ? "its jars lack the class " + message
        : message;
  }
}
