import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.sql.Array;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.StringJoiner;

/**
 * Runs each line of standard input through Flink's JDBC driver, at the URL that is its argument. It prints a line of
 * columns and a line for each row, or the error, and then "--". The lines "schemas" and "where" ask for metadata.
 */
public class JdbcClient {
  private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);

  public static void main(String[] arguments) throws Exception {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    try (Connection connection = DriverManager.getConnection(arguments[0])) {
      for (String line; (line = in.readLine()) != null; OUT.println("--")) {
        try (Statement statement = connection.createStatement()) {
          if (line.equals("schemas")) {
            print(connection.getMetaData().getSchemas());
          } else if (line.equals("where")) {
            OUT.println(connection.getCatalog() + "." + connection.getSchema());
          } else if (statement.execute(line)) {
            print(statement.getResultSet());
          }
        } catch (SQLException | RuntimeException error) {
          for (Throwable cause = error; cause != null; cause = cause.getCause()) {
            OUT.println("error: " + cause.getMessage());
          }
        }
      }
    }
  }

  private static void print(ResultSet rows) throws SQLException {
    ResultSetMetaData columns = rows.getMetaData();
    StringJoiner header = new StringJoiner(" | ");
    for (int i = 1; i <= columns.getColumnCount(); i++) {
      header.add(columns.getColumnName(i) + " " + columns.getColumnTypeName(i));
    }
    OUT.println(header);
    while (rows.next()) {
      StringJoiner row = new StringJoiner(" | ");
      for (int i = 1; i <= columns.getColumnCount(); i++) {
        row.add(describe(rows.getObject(i)));
      }
      OUT.println(row);
    }
  }

  private static String describe(Object value) throws SQLException {
    if (value instanceof Array array) {
      return Arrays.deepToString((Object[]) array.getArray());
    }
    if (value instanceof byte[] bytes) {
      return Arrays.toString(bytes);
    }
    return value == null ? "null" : value.getClass().getSimpleName() + ":" + value;
  }
}
