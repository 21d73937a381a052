package millrace.helper;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.connector.sink2.SupportsCommitter;
import org.apache.flink.streaming.api.functions.source.legacy.ParallelSourceFunction;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.abilities.SupportsWritingMetadata;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.connector.source.abilities.SupportsReadingMetadata;
import org.apache.flink.table.factories.DecodingFormatFactory;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.factories.EncodingFormatFactory;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** What the planner is told of a connector or a format: the engine's JarDescription. */
final class TableDescription {
  /** The numbers of the engine's ChangelogMode. */
  static final int APPEND = 0;
  static final int UPSERT = 1;
  static final int RETRACT = 2;

  private int changes = APPEND;
  private Map<String, DataType> metadata = Map.of();
  private boolean isBounded;
  private boolean hasEnumerator;
  private boolean looksUp;
  private boolean commits;
  private int parallelism;
  private String whyNoScan = "";

  private TableDescription() {}

  /** The reply stays empty if no jar has it. */
  static void answer(WireIn request, WireOut reply, Setup setup, ClassLoader loader) {
    boolean isFormat = request.flag();
    boolean writes = request.flag();
    try {
      TableSpec table = new TableSpec(request, setup, loader);
      TableDescription description = new TableDescription();
      if (isFormat
          && (table.hasFactory(DecodingFormatFactory.class) || table.hasFactory(EncodingFormatFactory.class))) {
        description.describeFormat(table, writes);
      } else if (isFormat || !table.hasFactory(DynamicTableFactory.class)) {
        return;
      } else if (writes) {
        description.describeSink(table);
      } else {
        description.describeSource(table);
      }
      description.writeTo(reply);
    } catch (Failure failure) {
      throw failure;
    } catch (RuntimeException invalid) {
      throw Failure.ofValidation(invalid);
    }
  }

  private static int numberOf(ChangelogMode mode) {
    if (mode.containsOnly(RowKind.INSERT)) {
      return APPEND;
    }
    return mode.contains(RowKind.UPDATE_AFTER) && !mode.contains(RowKind.UPDATE_BEFORE) ? UPSERT : RETRACT;
  }

  /** The most that a sink takes. Many refuse to be asked for updates when their table has no key. */
  static int changesTakenBy(DynamicTableSink sink, TableSpec table) {
    try {
      int taken = numberOf(sink.getChangelogMode(ChangelogMode.all()));
      if (taken != UPSERT || !table.primaryKey.isEmpty()) {
        return taken;
      }
    } catch (RuntimeException refusal) {
      // What follows throws again if updates were not the cause.
    }
    sink.getChangelogMode(ChangelogMode.insertOnly());
    return APPEND;
  }

  private void describeFormat(TableSpec table, boolean writes) {
    if (writes) {
      changes = numberOf(table.createEncodingFormat().getChangelogMode());
    } else {
      var format = table.createDecodingFormat();
      changes = numberOf(format.getChangelogMode());
      metadata = format.listReadableMetadata();
    }
  }

  private void describeSource(TableSpec table) {
    DynamicTableSource source = table.createSource();
    looksUp = source instanceof LookupTableSource;
    if (source instanceof SupportsReadingMetadata) {
      metadata = ((SupportsReadingMetadata) source).listReadableMetadata();
    }
    try {
      Scan scan = new Scan(table, source, table.columns, new RowType(List.of()));
      Providers.OfSource provided = Providers.ofSource(scan);
      changes = numberOf(((ScanTableSource) source).getChangelogMode());
      isBounded = provided.isBounded;
      hasEnumerator = provided.source != null;
      parallelism = hasEnumerator || provided.function instanceof ParallelSourceFunction ? provided.parallelism : 1;
    } catch (Failure refusal) {
      if (!looksUp) {
        throw refusal;
      }
      isBounded = true;
      whyNoScan = refusal.getMessage();
    }
  }

  private void describeSink(TableSpec table) {
    DynamicTableSink sink = table.createSink();
    changes = changesTakenBy(sink, table);
    if (sink instanceof SupportsWritingMetadata) {
      metadata = ((SupportsWritingMetadata) sink).listWritableMetadata();
    }
    Providers.OfSink provided = Providers.ofSink(sink, table, null);
    parallelism = provided.parallelism;
    commits = provided.sink instanceof SupportsCommitter || provided.function instanceof CheckpointListener;
  }

  private void writeTo(WireOut reply) {
    reply.oneByte(changes);
    List<RowType.RowField> fields = new ArrayList<>();
    metadata.forEach((key, type) -> {
      if (WireTypes.isKnown(type.getLogicalType())) {
        fields.add(new RowType.RowField(key, type.getLogicalType()));
      }
    });
    WireTypes.write(new RowType(fields), reply);
    List.of(isBounded, hasEnumerator, looksUp, commits).forEach(reply::flag);
    reply.varint(parallelism);
    reply.text(whyNoScan);
  }
}
