package millrace.helper;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.catalog.CatalogTable;
import org.apache.flink.table.catalog.Column;
import org.apache.flink.table.catalog.ObjectIdentifier;
import org.apache.flink.table.catalog.ResolvedCatalogTable;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.catalog.UniqueConstraint;
import org.apache.flink.table.connector.format.DecodingFormat;
import org.apache.flink.table.connector.format.EncodingFormat;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DeserializationFormatFactory;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.factories.Factory;
import org.apache.flink.table.factories.FactoryUtil;
import org.apache.flink.table.factories.SerializationFormatFactory;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.utils.TypeConversions;

/** A table as the engine has it, and what the jars' factories make of it. */
final class TableSpec {
  /** Of the connector or the format. */
  final String identifier;
  final RowType columns;
  final List<String> primaryKey;
  final ClassLoader loader;
  final Configuration configuration = new Configuration();

  private final Map<String, String> options = new LinkedHashMap<>();
  private final DynamicTableFactory.Context context;

  TableSpec(WireIn in, Setup setup, ClassLoader loader) {
    this.loader = loader;
    identifier = in.text();
    String name = in.text();
    columns = (RowType) WireTypes.read(in, loader).copy(false);
    primaryKey = readNames(in);
    List<String> partitionKey = readNames(in);
    for (int count = in.count(); count > 0; count--) {
      options.put(in.text(), in.text());
    }
    configuration.setString("table.local-time-zone", setup.text("time-zone"));
    configuration.setString("execution.checkpointing.interval", setup.text("checkpoint-interval") + " ms");
    configuration.setString(ExecutionOptions.RUNTIME_MODE.key(), setup.text("runtime-mode"));

    List<Column> physical =
        columns.getFields()
            .stream()
            .map(field -> Column.physical(field.getName(), TypeConversions.fromLogicalToDataType(field.getType())))
            .collect(Collectors.toList());
    ResolvedSchema schema = new ResolvedSchema(
        physical, List.of(), primaryKey.isEmpty() ? null : UniqueConstraint.primaryKey("PK", primaryKey), List.of());
    CatalogTable table = CatalogTable.newBuilder()
                             .schema(Schema.newBuilder().fromResolvedSchema(schema).build())
                             .partitionKeys(partitionKey)
                             .options(options)
                             .build();
    ObjectIdentifier path =
        ObjectIdentifier.of("default_catalog", "default_database", name.isEmpty() ? identifier : name);
    context = new FactoryUtil.DefaultDynamicTableContext(path, new ResolvedCatalogTable(table, schema), Map.of(),
                                                         configuration, loader, false);
  }

  private List<String> readNames(WireIn in) {
    List<String> names = new ArrayList<>();
    for (int count = in.count(); count > 0; count--) {
      names.add(columns.getFieldNames().get(in.count()));
    }
    return names;
  }

  boolean isBatch() {
    return configuration.get(ExecutionOptions.RUNTIME_MODE) == RuntimeExecutionMode.BATCH;
  }

  boolean hasFactory(Class<? extends Factory> kind) {
    try {
      FactoryUtil.discoverFactory(loader, kind, identifier);
      return true;
    } catch (ValidationException unfit) {
      if (unfit.getMessage().startsWith("Could not find any fact")) {
        return false;
      }
      throw unfit;
    }
  }

  /** The factories are called directly, since Flink's own way to them lists the options in its errors. */
  DynamicTableSource createSource() {
    return find(DynamicTableSourceFactory.class, "read").createDynamicTableSource(context);
  }

  DynamicTableSink createSink() {
    return find(DynamicTableSinkFactory.class, "write").createDynamicTableSink(context);
  }

  DecodingFormat<DeserializationSchema<RowData>> createDecodingFormat() {
    DeserializationFormatFactory factory = find(DeserializationFormatFactory.class, "read messages");
    return factory.createDecodingFormat(context, optionsOfFormat(factory));
  }

  EncodingFormat<SerializationSchema<RowData>> createEncodingFormat() {
    SerializationFormatFactory factory = find(SerializationFormatFactory.class, "write messages");
    return factory.createEncodingFormat(context, optionsOfFormat(factory));
  }

  private <F extends Factory> F find(Class<F> kind, String purpose) {
    if (!hasFactory(kind)) {
      throw new Failure(Failure.QUERY, "'" + identifier + "' from a jar cannot " + purpose, "");
    }
    return FactoryUtil.discoverFactory(loader, kind, identifier);
  }

  /** Flink leaves it to the connector's factory to refuse a format's unknown options. */
  private Configuration optionsOfFormat(Factory factory) {
    new FactoryUtil.FactoryHelper<>(factory, options).validate();
    return Configuration.fromMap(options);
  }
}
