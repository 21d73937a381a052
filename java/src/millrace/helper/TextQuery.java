package millrace.helper;

import java.util.List;
import java.util.regex.Pattern;
import org.apache.flink.table.api.TableException;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.expressions.SqlFactory;
import org.apache.flink.table.operations.QueryOperation;

/**
 * A query in SQL, on which the Table API's builders can build. The engine looks its names up only when it is used, so
 * it sees to it that they still mean what they did when it was made.
 */
final class TextQuery implements QueryOperation {
  private final Driver driver = Driver.OF_PROCESS;
  private final String sql;
  private final ResolvedSchema schema;
  private final String home = driver.currentDatabase();
  private final int earlierChanges = driver.changedTables().size();

  TextQuery(String sql, ResolvedSchema schema) {
    this.sql = sql;
    this.schema = schema;
  }

  @Override
  public String asSerializableString(SqlFactory factory) {
    driver.changedTables().stream().skip(earlierChanges).forEach(this::refuseIfItNames);
    String current = driver.currentDatabase();
    if (current.equals(home)) {
      return sql;
    }
    String view = Sql.unnamed("View");
    driver.list("USE " + home);
    try {
      driver.list("CREATE TEMPORARY VIEW " + view + " AS " + sql);
    } finally {
      driver.list("USE " + current);
    }
    return "SELECT * FROM " + home + "." + view;
  }

  private void refuseIfItNames(String table) {
    if (Pattern.compile("(?<![\\w$])" + Pattern.quote(table) + "(?![\\w$])").matcher(sql).find()) {
      throw new TableException(Sql.text(table) + " has been dropped or changed since a Table was made of it: "
                               + "make the Table again, or give the new one another name");
    }
  }

  @Override
  public ResolvedSchema getResolvedSchema() {
    return schema;
  }

  @Override
  public String asSummaryString() {
    return sql;
  }

  @Override
  public List<QueryOperation> getChildren() {
    return List.of();
  }
}
