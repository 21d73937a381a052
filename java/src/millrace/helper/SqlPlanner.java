package millrace.helper;

import java.util.List;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.table.api.ExplainDetail;
import org.apache.flink.table.api.ExplainFormat;
import org.apache.flink.table.api.PlanReference;
import org.apache.flink.table.api.TableException;
import org.apache.flink.table.catalog.CatalogManager;
import org.apache.flink.table.catalog.UnresolvedIdentifier;
import org.apache.flink.table.delegation.InternalPlan;
import org.apache.flink.table.delegation.Parser;
import org.apache.flink.table.delegation.Planner;
import org.apache.flink.table.expressions.ResolvedExpression;
import org.apache.flink.table.operations.ModifyOperation;
import org.apache.flink.table.operations.ModifyOperationVisitor;
import org.apache.flink.table.operations.Operation;
import org.apache.flink.table.operations.QueryOperation;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/** Stands where Flink's planner would. It plans nothing, and keeps SQL as text for the engine. */
final class SqlPlanner implements Planner, Parser {
  private final CatalogManager catalogs;

  SqlPlanner(CatalogManager catalogs) {
    this.catalogs = catalogs;
  }

  /** An INSERT of a statement set. */
  static final class Insert implements ModifyOperation {
    private final String sql;

    Insert(String sql) {
      this.sql = Sql.withoutSemicolon(sql);
    }

    @Override
    public String asSummaryString() {
      return sql;
    }

    @Override
    public QueryOperation getChild() {
      throw refusal("INSERT's query");
    }

    @Override
    public <T> T accept(ModifyOperationVisitor<T> visitor) {
      throw refusal("visitor of operations");
    }
  }

  private static TableException refusal(String what) {
    return new TableException(Environments.refusalOf(what));
  }

  @Override
  public Parser getParser() {
    return this;
  }

  /** SqlEnvironment takes all other SQL itself. */
  @Override
  public List<Operation> parse(String insert) {
    return List.of(new Insert(insert));
  }

  @Override
  public UnresolvedIdentifier parseIdentifier(String path) {
    UnresolvedIdentifier parsed = UnresolvedIdentifier.of(Sql.namesIn(path));
    parsed.getCatalogName()
        .filter(name -> !catalogs.listCatalogs().contains(name))
        .ifPresent(name -> catalogs.registerCatalog(name, new EngineCatalog(name)));
    return parsed;
  }

  @Override
  public ResolvedExpression parseSqlExpression(String sql, RowType input, LogicalType output) {
    throw refusal("callSql, for which sqlQuery will do");
  }

  @Override
  public String[] getCompletionHints(String statement, int position) {
    throw refusal("getCompletionHints");
  }

  @Override
  public List<Transformation<?>> translate(List<ModifyOperation> operations) {
    throw refusal("DataStream API");
  }

  @Override
  public String explain(List<Operation> operations, ExplainFormat format, ExplainDetail... details) {
    throw refusal("compiled plans");
  }

  @Override
  public InternalPlan loadPlan(PlanReference plan) {
    throw refusal("compiled plans");
  }

  @Override
  public InternalPlan compilePlan(List<ModifyOperation> operations) {
    throw refusal("compiled plans");
  }

  @Override
  public List<Transformation<?>> translatePlan(InternalPlan plan) {
    throw refusal("compiled plans");
  }

  @Override
  public String explainPlan(InternalPlan plan, ExplainDetail... details) {
    throw refusal("compiled plans");
  }
}
