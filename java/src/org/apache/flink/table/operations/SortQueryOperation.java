package org.apache.flink.table.operations;

import java.util.List;
import java.util.stream.Collectors;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.expressions.ResolvedExpression;
import org.apache.flink.table.expressions.SqlFactory;
import org.apache.flink.table.operations.utils.OperationExpressionsUtils;

/**
 * Stands in for Flink's class of this name, whose SQL does not mean what `orderBy` and `limit` do. For them NULL is the
 * greatest value, an order lasts through the steps that follow, and a limit needs no order.
 */
public class SortQueryOperation implements QueryOperation {
  private static final String ALIAS = "$$T_SORT";
  private static final int ABSENT = -1;

  /** Tells the mode for which SQL is written. */
  public interface InMode extends SqlFactory {
    boolean isBatch();
  }

  private final List<ResolvedExpression> keys;
  private final QueryOperation input;
  private final int skipped;
  private final int most;

  public SortQueryOperation(List<ResolvedExpression> keys, QueryOperation input) {
    this(keys, input, ABSENT, ABSENT);
  }

  public SortQueryOperation(List<ResolvedExpression> keys, QueryOperation input, int skipped, int most) {
    this.keys = keys;
    this.input = input;
    this.skipped = skipped;
    this.most = most;
  }

  @Override
  public String asSerializableString(SqlFactory factory) {
    String order =
        keys.stream()
            .map(key -> OperationExpressionsUtils.scopeReferencesWithAlias(ALIAS, key).asSerializableString(factory))
            .map(key -> key + (key.endsWith(" DESC") ? " NULLS FIRST" : " NULLS LAST"))
            .collect(Collectors.joining(", "));
    // SQL drops the order of a subquery that has no limit.
    boolean isBatch = factory instanceof InMode && ((InMode) factory).isBatch();
    long limit = most == ABSENT && isBatch ? Long.MAX_VALUE - Integer.MAX_VALUE : most;
    return "SELECT * FROM (" + input.asSerializableString(factory) + "\n) " + ALIAS
        + (order.isEmpty() ? "" : " ORDER BY " + order) + (skipped > 0 ? " OFFSET " + skipped + " ROWS" : "")
        + (limit == ABSENT ? "" : " FETCH NEXT " + limit + " ROWS ONLY");
  }

  @Override
  public String asSummaryString() {
    return "Sort by " + keys + " of " + input.asSummaryString();
  }

  public List<ResolvedExpression> getOrder() {
    return keys;
  }

  public QueryOperation getChild() {
    return input;
  }

  public int getOffset() {
    return skipped;
  }

  public int getFetch() {
    return most;
  }

  @Override
  public ResolvedSchema getResolvedSchema() {
    return input.getResolvedSchema();
  }

  @Override
  public List<QueryOperation> getChildren() {
    return List.of(input);
  }

  @Override
  public <T> T accept(QueryOperationVisitor<T> visitor) {
    return visitor.visit(this);
  }
}
