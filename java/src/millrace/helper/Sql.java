package millrace.helper;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.TableException;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.catalog.ObjectIdentifier;
import org.apache.flink.table.expressions.ApiExpressionUtils;
import org.apache.flink.table.expressions.Expression;
import org.apache.flink.table.expressions.SqlCallExpression;
import org.apache.flink.table.types.AbstractDataType;
import org.apache.flink.table.utils.EncodingUtils;

/** Writes a program's names and table descriptors as SQL. */
final class Sql {
  /** Flink qualifies each name with its own current catalog and database. These two stand for the session's. */
  static final String CURRENT = "(current)";

  private static final String NAME = "`(?:[^`]|``)+`|[^.`]+";

  private static final Pattern CHANGE_OF_TABLE =
      Pattern.compile("(?is)(?:\\s|--[^\\n]*+|/\\*.*?\\*/"
                      + ")*+(?:DROP|ALTER|(?:CREATE\\s+OR\\s+)?REPLACE)\\s+(?:TEMPORARY\\s+)?(?:TABLE|VIEW)\\s+"
                      + "(?:IF\\s+EXISTS\\s+)?((?:`[^`]*`|[^\\s;(`])++).*");
  private static final AtomicInteger LAST_UNNAMED = new AtomicInteger();

  private Sql() {}

  /** A new name, quoted. */
  static String unnamed(String kind) {
    return name("Unnamed" + kind + "$" + LAST_UNNAMED.incrementAndGet());
  }

  /** The plain name of the table or view that the statement drops, alters or replaces. */
  static Optional<String> tableChangedBy(String statement) {
    Matcher change = CHANGE_OF_TABLE.matcher(statement);
    return change.matches() ? Stream.of(namesIn(change.group(1))).reduce((first, last) -> last) : Optional.empty();
  }

  static String text(String value) {
    return "'" + EncodingUtils.escapeSingleQuotes(value) + "'";
  }

  static String name(String name) {
    return EncodingUtils.escapeIdentifier(name);
  }

  /** It ends with a new line, which ends any comment. */
  static String withoutSemicolon(String statement) {
    return statement.strip().replaceFirst(";+$", "") + "\n";
  }

  /** Takes names between dots, of which any may be in backticks. */
  static String[] namesIn(String path) {
    if (!path.matches("(?:" + NAME + ")(?:[.](?:" + NAME + ")){0,2}")) {
      throw new TableException(text(path) + " is not a name");
    }
    return Pattern.compile(NAME)
        .matcher(path)
        .results()
        .map(MatchResult::group)
        .map(part -> part.startsWith("`") ? part.substring(1, part.length() - 1).replace("``", "`") : part.strip())
        .toArray(String[] ::new);
  }

  static String path(String path) {
    return Stream.of(namesIn(path)).map(Sql::name).collect(Collectors.joining("."));
  }

  static String path(ObjectIdentifier qualified) {
    return qualified.toList()
        .stream()
        .filter(part -> !part.equals(CURRENT))
        .map(Sql::name)
        .collect(Collectors.joining("."));
  }

  /** All of a CREATE TABLE that follows the table's name. */
  static String tableDefinition(Schema schema, List<String> partitionKeys, Map<String, String> options,
                                DataTypeFactory types) {
    List<String> parts = new ArrayList<>();
    schema.getColumns().forEach(column -> parts.add(name(column.getName()) + " " + definitionOf(column, types)));
    schema.getWatermarkSpecs().forEach(watermark
                                       -> parts.add("WATERMARK FOR " + name(watermark.getColumnName()) + " AS "
                                                    + sqlOf(watermark.getWatermarkExpression())));
    schema.getPrimaryKey().ifPresent(key -> parts.add("PRIMARY KEY " + names(key.getColumnNames()) + " NOT ENFORCED"));
    return "(" + String.join(", ", parts) + ")"
        + (partitionKeys.isEmpty() ? "" : " PARTITIONED BY " + names(partitionKeys))
        + options.entrySet()
              .stream()
              .map(option -> text(option.getKey()) + " = " + text(option.getValue()))
              .collect(Collectors.joining(", ", " WITH (", ")"));
  }

  private static String names(List<String> names) {
    return names.stream().map(Sql::name).collect(Collectors.joining(", ", "(", ")"));
  }

  private static String definitionOf(Schema.UnresolvedColumn column, DataTypeFactory types) {
    if (column instanceof Schema.UnresolvedComputedColumn) {
      return "AS " + sqlOf(((Schema.UnresolvedComputedColumn) column).getExpression());
    }
    if (column instanceof Schema.UnresolvedPhysicalColumn) {
      return sqlOf(((Schema.UnresolvedPhysicalColumn) column).getDataType(), types);
    }
    var metadata = (Schema.UnresolvedMetadataColumn) column;
    String key = metadata.getMetadataKey() == null ? "" : " FROM " + text(metadata.getMetadataKey());
    return sqlOf(metadata.getDataType(), types) + " METADATA" + key + (metadata.isVirtual() ? " VIRTUAL" : "");
  }

  private static String sqlOf(AbstractDataType<?> type, DataTypeFactory types) {
    return types.createDataType(type).getLogicalType().asSerializableString();
  }

  private static String sqlOf(Expression expression) {
    Expression plain = ApiExpressionUtils.unwrapFromApi(expression);
    if (!(plain instanceof SqlCallExpression)) {
      throw new TableException("write a schema's " + plain + " as a string of SQL");
    }
    return ((SqlCallExpression) plain).getSqlExpression();
  }
}
