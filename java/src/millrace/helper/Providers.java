package millrace.helper;

import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.flink.api.common.io.FinalizeOnMaster;
import org.apache.flink.api.common.io.InitializeOnMaster;
import org.apache.flink.api.common.io.OutputFormat;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.java.typeutils.InputTypeConfigurable;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.legacy.table.connector.source.SourceFunctionProvider;
import org.apache.flink.streaming.api.connector.sink2.SupportsPostCommitTopology;
import org.apache.flink.streaming.api.connector.sink2.SupportsPreCommitTopology;
import org.apache.flink.streaming.api.connector.sink2.SupportsPreWriteTopology;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.streaming.api.datastream.DataStreamSource;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.legacy.SinkFunction;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.table.connector.ParallelismProvider;
import org.apache.flink.table.connector.ProviderContext;
import org.apache.flink.table.connector.sink.DataStreamSinkProvider;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.OutputFormatProvider;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.connector.sink.legacy.SinkFunctionProvider;
import org.apache.flink.table.connector.source.DataStreamScanProvider;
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
    Source<RowData, SourceSplit, Object> source;
    SourceFunction<RowData> function;
    boolean isBounded;
    int parallelism; // 0 unless the connector has chosen one.
  }

  /** It has a sink or a function. */
  static final class OfSink {
    Sink<RowData> sink;
    SinkFunction<RowData> function;
    InputTypeConfigurable typed; // What the provider has made, if that must be told the type of its rows.
    int parallelism;
  }

  private static final class ConnectorEnvironment extends StreamExecutionEnvironment {
    ConnectorEnvironment() {
      super(new Configuration());
    }

    @Override
    protected <T> DataStreamSource<T> streamOf(Object origin) {
      return new DataStreamSource<>(origin);
    }
  }

  private static final ProviderContext NO_UIDS = name -> Optional.empty();

  private Providers() {}

  static OfSource ofSource(Scan scan) {
    if (!(scan.source instanceof ScanTableSource)) {
      throw new Failure(Failure.QUERY,
                        "the connector '" + scan.table.identifier + "' can only be read by a lookup join", "");
    }
    return withoutTopology(scan.table, () -> provideSource(scan));
  }

  @SuppressWarnings("unchecked")
  private static OfSource provideSource(Scan scan) {
    var provider = ((ScanTableSource) scan.source).getScanRuntimeProvider(ScanRuntimeProviderContext.INSTANCE);
    OfSource found = new OfSource();
    found.isBounded = provider.isBounded();
    found.parallelism = parallelismOf(provider);
    Object made;
    if (provider instanceof SourceProvider) {
      made = ((SourceProvider) provider).createSource();
    } else if (provider instanceof InputFormatProvider) {
      made = new InputFormatSource(((InputFormatProvider) provider).createInputFormat(), scan.produced);
    } else if (provider instanceof SourceFunctionProvider) {
      made = ((SourceFunctionProvider) provider).createSourceFunction();
    } else if (provider instanceof DataStreamScanProvider) {
      DataStream<RowData> stream =
          ((DataStreamScanProvider) provider).produceDataStream(NO_UIDS, new ConnectorEnvironment());
      made = ((DataStreamSource<RowData>) stream).origin();
      found.parallelism = stream.getParallelism() > 0 ? stream.getParallelism() : found.parallelism;
    } else {
      throw needsTopology(scan.table, "its source is a " + provider.getClass().getName());
    }
    if (made instanceof Source) {
      found.source = (Source<RowData, SourceSplit, Object>) made;
    } else {
      found.function = (SourceFunction<RowData>) made;
    }
    return found;
  }

  static OfSink ofSink(DynamicTableSink sink, TableSpec table, int[][] targetColumns) {
    return withoutTopology(table, () -> provideSink(sink, table, targetColumns));
  }

  @SuppressWarnings("unchecked")
  private static OfSink provideSink(DynamicTableSink sink, TableSpec table, int[][] targetColumns) {
    var provider = sink.getSinkRuntimeProvider(new SinkRuntimeProviderContext(table.isBatch(), targetColumns));
    OfSink found = new OfSink();
    found.parallelism = parallelismOf(provider);
    Object made;
    if (provider instanceof SinkV2Provider) {
      made = ((SinkV2Provider) provider).createSink();
    } else if (provider instanceof SinkFunctionProvider) {
      made = ((SinkFunctionProvider) provider).createSinkFunction();
    } else if (provider instanceof OutputFormatProvider) {
      made = ((OutputFormatProvider) provider).createOutputFormat();
    } else if (provider instanceof DataStreamSinkProvider) {
      DataStreamSink<?> end = ((DataStreamSinkProvider) provider).consumeDataStream(NO_UIDS, new DataStream<>());
      made = end.target();
      found.parallelism = end.parallelism() > 0 ? end.parallelism() : found.parallelism;
    } else {
      throw needsTopology(table, "its sink is a " + provider.getClass().getName());
    }
    for (Class<?> ability :
         List.of(SupportsPreWriteTopology.class, SupportsPreCommitTopology.class, SupportsPostCommitTopology.class,
                 InitializeOnMaster.class, FinalizeOnMaster.class)) {
      if (ability.isInstance(made)) {
        throw needsTopology(table, "its sink implements " + ability.getSimpleName());
      }
    }
    found.typed = made instanceof InputTypeConfigurable ? (InputTypeConfigurable) made : null;
    if (made instanceof Sink) {
      found.sink = (Sink<RowData>) made;
    } else if (made instanceof SinkFunction) {
      found.function = (SinkFunction<RowData>) made;
    } else {
      found.function = new OutputFormatFunction((OutputFormat<RowData>) made);
    }
    return found;
  }

  private static int parallelismOf(Object provider) {
    return provider instanceof ParallelismProvider ? ((ParallelismProvider) provider).getParallelism().orElse(0) : 0;
  }

  /** All of the DataStream API that would build a topology is absent. */
  private static <T> T withoutTopology(TableSpec table, Supplier<T> provide) {
    try {
      return provide.get();
    } catch (LinkageError absent) {
      String what = String.valueOf(absent.getMessage()).replace('/', '.');
      if (what.contains("org.apache.flink.streaming.")) {
        throw needsTopology(table, "it uses " + what);
      }
      throw absent;
    }
  }

  private static Failure needsTopology(TableSpec table, String why) {
    return new Failure(Failure.UNSUPPORTED,
                       "the connector '" + table.identifier
                           + "' needs a DataStream topology of its own, which only Flink can run: " + why,
                       "");
  }
}
