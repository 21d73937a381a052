package millrace.helper;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URL;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.ExplainDetail;
import org.apache.flink.table.api.ExplainFormat;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableConfig;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableException;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.api.internal.TableEnvironmentImpl;
import org.apache.flink.table.api.internal.TableResultInternal;
import org.apache.flink.table.catalog.CatalogManager;
import org.apache.flink.table.catalog.CatalogStoreHolder;
import org.apache.flink.table.catalog.CatalogTable;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.catalog.FunctionCatalog;
import org.apache.flink.table.catalog.GenericInMemoryCatalogStore;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.functions.FunctionDefinition;
import org.apache.flink.table.functions.UserDefinedFunction;
import org.apache.flink.table.functions.UserDefinedFunctionHelper;
import org.apache.flink.table.module.ModuleManager;
import org.apache.flink.table.operations.ModifyOperation;
import org.apache.flink.table.operations.Operation;
import org.apache.flink.table.operations.QueryOperation;
import org.apache.flink.table.operations.SinkModifyOperation;
import org.apache.flink.table.operations.SortQueryOperation;
import org.apache.flink.table.resource.ResourceManager;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LocalZonedTimestampType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.TimestampKind;
import org.apache.flink.table.types.logical.TimestampType;
import org.apache.flink.table.types.utils.TypeConversions;
import org.apache.flink.types.Row;
import org.apache.flink.util.CollectionUtil;
import org.apache.flink.util.FlinkUserCodeClassLoaders;
import org.apache.flink.util.InstantiationUtil;

/**
 * A TableEnvironment whose catalog and jobs are those of the engine's session. Flink's code builds and checks the trees
 * of the Table API, and writes them as SQL.
 */
final class SqlEnvironment extends TableEnvironmentImpl {
  private final ReadableConfig streamSettings;
  private final DataTypeFactory types;
  private final Map<FunctionDefinition, String> inlineFunctions = new HashMap<>();

  private final class Writer implements SortQueryOperation.InMode {
    @Override
    public String serializeInlineFunction(FunctionDefinition function) {
      return nameInlineFunction(function);
    }

    @Override
    public boolean isBatch() {
      return "BATCH".equalsIgnoreCase(settings().get(ExecutionOptions.RUNTIME_MODE.key()));
    }
  }

  private SqlEnvironment(CatalogManager catalogs, ModuleManager modules, ResourceManager resources, TableConfig config,
                         ReadableConfig streamSettings, boolean isStreaming) {
    super(catalogs, modules, resources, config, null, new FunctionCatalog(config, resources, catalogs, modules),
          new SqlPlanner(catalogs), isStreaming);
    this.streamSettings = streamSettings;
    types = catalogs.getDataTypeFactory();
  }

  static SqlEnvironment make(ReadableConfig streamSettings, EnvironmentSettings settings) {
    TableConfig config = TableConfig.getDefault();
    config.addConfiguration(settings.getConfiguration());
    var loader = FlinkUserCodeClassLoaders.create(new URL[0], Thread.currentThread().getContextClassLoader(), config);
    var store = CatalogStoreHolder.newBuilder()
                    .catalogStore(new GenericInMemoryCatalogStore())
                    .config(config)
                    .classloader(loader);
    CatalogManager catalogs = CatalogManager.newBuilder()
                                  .classLoader(loader)
                                  .config(config)
                                  .defaultCatalog(Sql.CURRENT, new EngineCatalog(Sql.CURRENT))
                                  .catalogStoreHolder(store.build())
                                  .build();
    return new SqlEnvironment(catalogs, new ModuleManager(), new ResourceManager(config, loader), config,
                              streamSettings, settings.isStreamingMode());
  }

  private Map<String, String> settings() {
    Map<String, String> settings = new HashMap<>(streamSettings.toMap());
    settings.putAll(getConfig().getConfiguration().toMap());
    return settings;
  }

  private SqlResult run(String statement) {
    return Driver.OF_PROCESS.execute(statement, settings());
  }

  private String[] list(String statement) {
    return Driver.OF_PROCESS.list(statement);
  }

  // Statements and queries

  @Override
  public TableResult executeSql(String statement) {
    return run(statement);
  }

  @Override
  public Table sqlQuery(String query) {
    String sql = Sql.withoutSemicolon(query);
    return createTable(new TextQuery(sql, describe(sql)));
  }

  @Override
  public Table from(String path) {
    return sqlQuery("SELECT * FROM " + Sql.path(path));
  }

  private ResolvedSchema describe(String query) {
    String view = Sql.unnamed("View");
    run("CREATE TEMPORARY VIEW " + view + " AS " + query);
    List<String> names = new ArrayList<>();
    List<DataType> columnTypes = new ArrayList<>();
    for (Row column : CollectionUtil.iteratorToList(run("DESCRIBE " + view).collect())) {
      names.add(column.getFieldAs(0));
      columnTypes.add(
          TypeConversions.fromLogicalToDataType(typeOf(column.getFieldAs(1)).copy(column.<Boolean>getFieldAs(2))));
    }
    run("DROP TEMPORARY VIEW " + view);
    return ResolvedSchema.physical(names, columnTypes);
  }

  /** DESCRIBE marks a time attribute, which the builders of windows look for. */
  private LogicalType typeOf(String described) {
    if (!described.endsWith("TIME*")) {
      return types.createLogicalType(described);
    }
    TimestampKind kind = described.endsWith("*ROWTIME*") ? TimestampKind.ROWTIME : TimestampKind.PROCTIME;
    return described.startsWith("TIMESTAMP_LTZ") ? new LocalZonedTimestampType(true, kind, 3)
                                                 : new TimestampType(true, kind, 3);
  }

  private String sqlOf(Operation operation) {
    if (operation instanceof QueryOperation) {
      return ((QueryOperation) operation).asSerializableString(new Writer());
    }
    if (!(operation instanceof SinkModifyOperation)) {
      return ((SqlPlanner.Insert) operation).asSummaryString();
    }
    SinkModifyOperation insert = (SinkModifyOperation) operation;
    String table = Sql.path(insert.getContextResolvedTable().getIdentifier());
    if (insert.getContextResolvedTable().isAnonymous()) {
      CatalogTable described = insert.getContextResolvedTable().getTable();
      table = Sql.unnamed("Table");
      run("CREATE TEMPORARY TABLE " + table
          + Sql.tableDefinition(described.getUnresolvedSchema(), described.getPartitionKeys(), described.getOptions(),
                                types));
    }
    return "INSERT " + (insert.isOverwrite() ? "OVERWRITE " : "INTO ") + table + " " + sqlOf(insert.getChild());
  }

  private String sqlOf(List<? extends Operation> operations) {
    return operations.size() == 1 ? sqlOf(operations.get(0))
                                  : operations.stream()
                                        .map(insert -> sqlOf(insert) + ";\n")
                                        .collect(Collectors.joining("", "STATEMENT SET BEGIN\n", "END"));
  }

  @Override
  public TableResultInternal executeInternal(Operation operation) {
    return run(sqlOf(operation));
  }

  @Override
  public TableResultInternal executeInternal(List<ModifyOperation> inserts) {
    return run("EXECUTE " + sqlOf(inserts));
  }

  @Override
  public String explainInternal(List<Operation> operations, ExplainFormat format, ExplainDetail... details) {
    return explainSql(sqlOf(operations), format, details);
  }

  @Override
  public String explainSql(String statement, ExplainFormat format, ExplainDetail... details) {
    return run("EXPLAIN " + statement).collect().next().getFieldAs(0);
  }

  // Tables and views

  private void create(String what, String path, TableDescriptor table) {
    Schema schema =
        table.getSchema().orElseThrow(() -> new TableException("the descriptor of " + path + " has no schema"));
    run("CREATE " + what + " " + Sql.path(path)
        + Sql.tableDefinition(schema, table.getPartitionKeys(), table.getOptions(), types));
  }

  @Override
  public void createTable(String path, TableDescriptor table) {
    create("TABLE", path, table);
  }

  @Override
  public void createTemporaryTable(String path, TableDescriptor table) {
    create("TEMPORARY TABLE", path, table);
  }

  @Override
  public Table from(TableDescriptor table) {
    String name = Sql.unnamed("Table");
    createTemporaryTable(name, table);
    return from(name);
  }

  @Override
  public void createTemporaryView(String path, Table view) {
    run("CREATE TEMPORARY VIEW " + Sql.path(path) + " AS " + sqlOf(view.getQueryOperation()));
  }

  @Override
  public void createView(String path, Table view) {
    run("CREATE VIEW " + Sql.path(path) + " AS " + sqlOf(view.getQueryOperation()));
  }

  @Override
  public void registerTable(String name, Table view) {
    createTemporaryView(Sql.name(name), view);
  }

  /** Returns whether there was one. */
  private boolean drop(String what, String path) {
    try {
      run("DROP " + what + " " + Sql.path(path));
      return true;
    } catch (ValidationException absent) {
      run("DROP " + what + " IF EXISTS " + Sql.path(path)); // It throws for any other cause.
      return false;
    }
  }

  @Override
  public boolean dropTemporaryTable(String path) {
    return drop("TEMPORARY TABLE", path);
  }

  @Override
  public boolean dropTemporaryView(String path) {
    return drop("TEMPORARY VIEW", path);
  }

  // Functions. Flink's own catalog gets each too, for the builders.

  /** An instance with fields follows its class's name, in Java's serialized form. */
  private void declare(String scope, String name, UserDefinedFunction function) {
    String symbol = function.getClass().getName();
    try {
      if (!UserDefinedFunctionHelper.isClassNameSerializable(function)) {
        symbol += ":" + Base64.getEncoder().encodeToString(InstantiationUtil.serializeObject(function));
      }
    } catch (IOException unwritable) {
      throw new UncheckedIOException(unwritable);
    }
    run("CREATE " + scope + " FUNCTION " + Sql.path(name) + " AS " + Sql.text(symbol));
  }

  private String nameInlineFunction(FunctionDefinition function) {
    return inlineFunctions.computeIfAbsent(function, inline -> {
      String name = Sql.unnamed(inline.getClass().getSimpleName());
      declare("TEMPORARY SYSTEM", name, (UserDefinedFunction) inline);
      return name;
    });
  }

  @Override
  public void createTemporarySystemFunction(String name, UserDefinedFunction function) {
    super.createTemporarySystemFunction(name, function);
    declare("TEMPORARY SYSTEM", name, function);
  }

  @Override
  public void createTemporarySystemFunction(String name, Class<? extends UserDefinedFunction> function) {
    createTemporarySystemFunction(name, UserDefinedFunctionHelper.instantiateFunction(function));
  }

  @Override
  public void createTemporaryFunction(String path, UserDefinedFunction function) {
    super.createTemporaryFunction(path, function);
    declare("TEMPORARY", path, function);
  }

  @Override
  public void createTemporaryFunction(String path, Class<? extends UserDefinedFunction> function) {
    createTemporaryFunction(path, UserDefinedFunctionHelper.instantiateFunction(function));
  }

  @Override
  public void createFunction(String path, Class<? extends UserDefinedFunction> function) {
    createTemporaryFunction(path, function);
  }

  @Override
  public boolean dropTemporarySystemFunction(String name) {
    super.dropTemporarySystemFunction(name);
    return drop("TEMPORARY SYSTEM FUNCTION", Sql.name(name));
  }

  // The catalog

  @Override
  public String[] listCatalogs() {
    return list("SHOW CATALOGS");
  }

  @Override
  public String[] listDatabases() {
    return list("SHOW DATABASES");
  }

  @Override
  public String[] listTables() {
    return list("SHOW TABLES");
  }

  @Override
  public String[] listViews() {
    return list("SHOW VIEWS");
  }

  @Override
  public String[] listUserDefinedFunctions() {
    return list("SHOW USER FUNCTIONS");
  }

  @Override
  public String getCurrentCatalog() {
    return list("SHOW CURRENT CATALOG")[0];
  }

  @Override
  public String getCurrentDatabase() {
    return list("SHOW CURRENT DATABASE")[0];
  }

  @Override
  public void useCatalog(String name) {
    run("USE CATALOG " + Sql.name(name));
  }

  @Override
  public void useDatabase(String name) {
    run("USE " + Sql.name(name));
  }
}
