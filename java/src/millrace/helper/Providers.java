package millrace.helper;

import java.util.List;
import java.util.function.Supplier;
import org.apache.flink.api.common.io.FinalizeOnMaster;
import org.apache.flink.api.common.io.InitializeOnMaster;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.java.typeutils.InputTypeConfigurable;
import org.apache.flink.legacy.table.connector.source.SourceFunctionProvider;
import org.apache.flink.streaming.api.connector.sink2.SupportsPostCommitTopology;
import org.apache.flink.streaming.api.connector.sink2.SupportsPreCommitTopology;
import org.apache.flink.streaming.api.connector.sink2.SupportsPreWriteTopology;
import org.apache.flink.streaming.api.functions.sink.legacy.SinkFunction;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.OutputFormatProvider;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.connector.sink.legacy.SinkFunctionProvider;
import org.apache.flink.table.connector.source.InputFormatProvider;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.connector.source.SourceProvider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.connector.sink.SinkRuntimeProviderContext;
import org.apache.flink.table.runtime.connector.source.ScanRuntimeProviderContext;

/** Brings Flink's runtime providers down to two kinds of source and two of sink, or refuses them. */
final class Providers {
  /** It has a source or a function. */
  static final class OfSource {
    ScanTableSource.ScanRuntimeProvider provider;
    Source<RowData, SourceSplit, Object> source;
    SourceFunction<RowData> function;
  }

  /** It has a sink or a function. */
  static final class OfSink {
    DynamicTableSink.SinkRuntimeProvider provider;
    Sink<RowData> sink;
    SinkFunction<RowData> function;
    InputTypeConfigurable typed; // What the provider has made, if that must be told the type of its rows.
  }

  private Providers() {}

  @SuppressWarnings("unchecked")
  static OfSource ofSource(Scan scan) {
    if (!(scan.source instanceof ScanTableSource)) {
      throw new Failure(Failure.QUERY,
                        "the connector '" + scan.table.identifier + "' can only be read by a lookup join", "");
    }
    OfSource found = new OfSource();
    found.provider = withoutDataStreams(
        scan.table, () -> ((ScanTableSource) scan.source).getScanRuntimeProvider(ScanRuntimeProviderContext.INSTANCE));
    Source<RowData, ?, ?> source = null;
    if (found.provider instanceof SourceProvider) {
      source = ((SourceProvider) found.provider).createSource();
    } else if (found.provider instanceof InputFormatProvider) {
      source = new InputFormatSource(((InputFormatProvider) found.provider).createInputFormat(), scan.produced);
    } else if (found.provider instanceof SourceFunctionProvider) {
      found.function = ((SourceFunctionProvider) found.provider).createSourceFunction();
    } else {
      throw needsTopology(scan.table, "its source is a DataStreamScanProvider or the like");
    }
    found.source = (Source<RowData, SourceSplit, Object>) source;
    return found;
  }

  static OfSink ofSink(DynamicTableSink sink, TableSpec table) {
    OfSink found = new OfSink();
    found.provider =
        withoutDataStreams(table, () -> sink.getSinkRuntimeProvider(new SinkRuntimeProviderContext(table.isBatch())));
    Object made;
    if (found.provider instanceof SinkV2Provider) {
      found.sink = ((SinkV2Provider) found.provider).createSink();
      made = found.sink;
    } else if (found.provider instanceof SinkFunctionProvider) {
      found.function = ((SinkFunctionProvider) found.provider).createSinkFunction();
      made = found.function;
    } else if (found.provider instanceof OutputFormatProvider) {
      var format = ((OutputFormatProvider) found.provider).createOutputFormat();
      found.function = new OutputFormatFunction(format);
      made = format;
    } else {
      throw needsTopology(table, "its sink is a DataStreamSinkProvider or the like");
    }
    found.typed = made instanceof InputTypeConfigurable ? (InputTypeConfigurable) made : null;
    for (Class<?> ability :
         List.of(SupportsPreWriteTopology.class, SupportsPreCommitTopology.class, SupportsPostCommitTopology.class,
                 InitializeOnMaster.class, FinalizeOnMaster.class)) {
      if (ability.isInstance(made)) {
        throw needsTopology(table, "its sink implements " + ability.getSimpleName());
      }
    }
    return found;
  }

  private static <T> T withoutDataStreams(TableSpec table, Supplier<T> provide) {
    try {
      return provide.get();
    } catch (NoClassDefFoundError missing) {
      if (String.valueOf(missing.getMessage()).startsWith("org/apache/flink/streaming/")) {
        throw needsTopology(table, "it uses " + missing.getMessage().replace('/', '.'));
      }
      throw missing;
    }
  }

  private static Failure needsTopology(TableSpec table, String why) {
    return new Failure(Failure.UNSUPPORTED,
                       "the connector '" + table.identifier
                           + "' needs a DataStream topology of its own, which only Flink can run: " + why,
                       "");
  }
}
