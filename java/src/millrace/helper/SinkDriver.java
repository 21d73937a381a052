package millrace.helper;

import java.util.List;
import org.apache.flink.api.common.operators.MailboxExecutor;
import org.apache.flink.api.common.operators.ProcessingTimeService;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.connector.sink2.CommittingSinkWriter;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.StatefulSinkWriter;
import org.apache.flink.api.connector.sink2.SupportsCommitter;
import org.apache.flink.api.connector.sink2.SupportsWriterState;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.metrics.groups.SinkWriterMetricGroup;
import org.apache.flink.metrics.groups.UnregisteredMetricsGroup;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.UserCodeClassLoader;

/** Drives the writer of a Sink, and its committer if it has one. */
@SuppressWarnings("unchecked")
final class SinkDriver extends SinkContext implements WriterPart.Writer, WriterInitContext, SinkWriter.Context {
  private static final String STATE = "writer";

  private final RowType rowType;
  private final Mailbox mailbox;
  /** Each is null for a sink without that ability. */
  private final SupportsWriterState<RowData, Object> stateful;
  private final Commits commits;
  private final SinkWriter<RowData> writer;
  private boolean hasEnded;

  SinkDriver(Opening opening, Sink<RowData> sink, RowType rowType, Mailbox mailbox) throws Exception {
    super(opening);
    this.rowType = rowType;
    this.mailbox = mailbox;
    // What a checkpoint holds is committed first, since a new writer may abort whatever is left open.
    commits = sink instanceof SupportsCommitter ? new Commits(opening, (SupportsCommitter<Object>) sink) : null;
    stateful = sink instanceof SupportsWriterState ? (SupportsWriterState<RowData, Object>) sink : null;
    if (stateful != null && getRestoredCheckpointId().isPresent()) {
      writer = stateful.restoreWriter(
          this, SavedState.decode(opening.state.share(STATE), stateful.getWriterStateSerializer()));
    } else {
      writer = sink.createWriter(this);
    }
  }

  @Override
  public void write(RowData row) throws Exception {
    writer.write(row, this);
  }

  @Override
  public void end() throws Exception {
    flush(true);
    hasEnded = true;
  }

  private void flush(boolean isEnd) throws Exception {
    writer.flush(isEnd);
    if (commits != null) {
      commits.add(((CommittingSinkWriter<RowData, Object>) writer).prepareCommit());
    }
  }

  @Override
  public void snapshot(long checkpoint, SavedState.Snapshot snapshot) throws Exception {
    if (!hasEnded) {
      flush(false);
    }
    if (commits != null) {
      commits.snapshot(checkpoint, snapshot);
    }
    if (stateful != null && writer instanceof StatefulSinkWriter) {
      List<Object> states = ((StatefulSinkWriter<RowData, Object>) writer).snapshotState(checkpoint);
      snapshot.add(STATE, stateful.getWriterStateSerializer(), states);
    }
  }

  @Override
  public void complete(long checkpoint) throws Exception {
    if (commits != null) {
      commits.commitThrough(checkpoint);
    }
  }

  @Override
  public void close() throws Exception {
    writer.close();
    if (commits != null) {
      commits.close();
    }
  }

  @Override
  public UserCodeClassLoader getUserCodeClassLoader() {
    return opening.getUserCodeClassLoader();
  }

  @Override
  public MailboxExecutor getMailboxExecutor() {
    return mailbox;
  }

  @Override
  public ProcessingTimeService getProcessingTimeService() {
    return mailbox;
  }

  @Override
  public SinkWriterMetricGroup metricGroup() {
    return UnregisteredMetricsGroup.createSinkWriterMetricGroup();
  }

  @Override
  public SerializationSchema.InitializationContext asSerializationSchemaInitializationContext() {
    return opening;
  }

  @Override
  public boolean isObjectReuseEnabled() {
    return false;
  }

  @Override
  public <T> TypeSerializer<T> createInputSerializer() {
    return (TypeSerializer<T>) new RowDataSerializer(rowType);
  }

  @Override
  public long currentWatermark() {
    return Long.MIN_VALUE;
  }

  @Override
  public Long timestamp() {
    return null;
  }
}
