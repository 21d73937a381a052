package millrace.helper;

import java.util.Arrays;
import java.util.HashMap;
import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobInfo;
import org.apache.flink.api.common.JobInfoImpl;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.api.common.functions.util.RuntimeUDFContext;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.groups.UnregisteredMetricsGroup;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.SimpleUserCodeClassLoader;
import org.apache.flink.util.UserCodeClassLoader;

/** All that a part of a connector or a format is opened with: the engine's JarPart::Opening. */
final class Opening implements DeserializationSchema.InitializationContext, SerializationSchema.InitializationContext {
  /** In the order of the engine's JarPart::Kind. */
  private enum Kind { READER, ENUMERATOR, LOOKUP, WRITER, DECODER, ENCODER }

  final Setup setup;
  final Progress progress;
  final TaskInfo task;
  final TableSpec table;
  final RowType columns;
  final RowType metadata;
  final RowType keys;
  /** The columns that an INSERT lists, each as a path. Null if it lists none. */
  final int[][] targetColumns;
  final SavedState state;
  private final Kind kind;

  Opening(WireIn request, Setup setup, ClassLoader loader, Progress progress) {
    this.setup = setup;
    this.progress = progress;
    kind = Kind.values()[request.oneByte()];
    task = setup.taskInfo(request.count(), request.count());
    table = new TableSpec(request, setup, loader);
    columns = (RowType) WireTypes.read(request, loader);
    metadata = (RowType) WireTypes.read(request, loader);
    keys = (RowType) WireTypes.read(request, loader);
    int[][] listed = new int[request.count()][];
    Arrays.setAll(listed, place -> new int[] {request.count()});
    targetColumns = listed.length == 0 ? null : listed;
    state = new SavedState(request, task.getIndexOfThisSubtask(), task.getNumberOfParallelSubtasks());
  }

  Part open() {
    try {
      switch (kind) {
        case READER: return ReaderPart.open(this);
        case ENUMERATOR: return new EnumeratorPart(this, Providers.ofSource(scan()).source);
        case LOOKUP: return new LookupPart(this);
        case WRITER: return new WriterPart(this);
        case DECODER: return new DecoderPart(this);
        default: return new EncoderPart(this);
      }
    } catch (Exception thrown) {
      throw Failure.ofConnector(thrown);
    }
  }

  Scan scan() {
    return new Scan(table, table.createSource(), columns, metadata);
  }

  JobInfo job() {
    return new JobInfoImpl(JobID.fromHexString(setup.text("job-id")), setup.text("job-name"));
  }

  RuntimeContext runtimeContext() {
    return new RuntimeUDFContext(job(), task, table.loader, new ExecutionConfig(), new HashMap<>(), new HashMap<>(),
                                 UnregisteredMetricsGroup.createOperatorMetricGroup());
  }

  @Override
  public MetricGroup getMetricGroup() {
    return new UnregisteredMetricsGroup();
  }

  @Override
  public UserCodeClassLoader getUserCodeClassLoader() {
    return SimpleUserCodeClassLoader.create(table.loader);
  }
}
