package millrace.helper;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceEvent;
import org.apache.flink.api.connector.source.SourceOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.metrics.groups.SourceReaderMetricGroup;
import org.apache.flink.metrics.groups.UnregisteredMetricsGroup;
import org.apache.flink.table.data.RowData;
import org.apache.flink.util.InstantiationUtil;
import org.apache.flink.util.UserCodeClassLoader;

/** The reader of a Source. */
final class SourceReaderPart extends ReaderPart implements SourceReaderContext {
  private static final String SPLITS = "splits";
  /** A reader that takes its time over each row must not keep a barrier waiting for a whole batch. */
  private static final long LONGEST_POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

  private final SimpleVersionedSerializer<SourceSplit> splitSerializer;
  private final SourceReader<RowData, SourceSplit> reader;
  private final Output output = new Output(null);
  private volatile long lastMessageNanos = System.nanoTime();
  private boolean hasEnded;

  /** The watermarks that a reader makes itself are passed over. */
  private final class Output implements ReaderOutput<RowData> {
    private final String split;

    Output(String split) {
      this.split = split;
    }

    @Override
    public void collect(RowData row) {
      emit(row, split);
    }

    @Override
    public void collect(RowData row, long timestamp) {
      collect(row);
    }

    @Override
    public SourceOutput<RowData> createOutputForSplit(String id) {
      runs.open(id);
      return new Output(id);
    }

    @Override
    public void releaseOutputForSplit(String id) {
      runs.release(id);
    }

    @Override
    public void emitWatermark(Watermark watermark) {}

    @Override
    public void markIdle() {}

    @Override
    public void markActive() {}
  }

  SourceReaderPart(Opening opening, Scan scan, Source<RowData, SourceSplit, Object> source) throws Exception {
    super(opening, scan);
    splitSerializer = source.getSplitSerializer();
    send(SourceMessage.REGISTER.alone());
    reader = source.createReader(this);
    addSplits(opening.state.share(SPLITS));
    reader.start();
  }

  private void addSplits(List<byte[]> encoded) throws IOException {
    List<SourceSplit> splits = SavedState.decode(encoded, splitSerializer);
    splits.forEach(split -> runs.open(split.splitId()));
    if (!splits.isEmpty()) {
      reader.addSplits(splits);
    }
  }

  private void send(byte[] message) {
    outbox.add(message);
    lastMessageNanos = System.nanoTime();
  }

  @Override
  boolean poll(int mostRows, long waitMillis) throws Exception {
    fill(mostRows);
    if (batch.rows() == 0 && !hasEnded && outbox.isEmpty() && waitMillis > 0) {
      // The enumerator's answer can come only between two calls.
      long sinceMessage = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - lastMessageNanos);
      try {
        reader.isAvailable().get(Math.min(waitMillis, 1 + sinceMessage / 4), TimeUnit.MILLISECONDS);
        fill(mostRows);
      } catch (TimeoutException quiet) {
        return false;
      }
    }
    return hasEnded;
  }

  private void fill(int mostRows) throws Exception {
    long began = System.nanoTime();
    InputStatus status = InputStatus.MORE_AVAILABLE;
    while (status == InputStatus.MORE_AVAILABLE && !batch.isFull(mostRows)
           && System.nanoTime() - began < LONGEST_POLL_NANOS) {
      opening.progress.step();
      status = reader.pollNext(output);
    }
    hasEnded = status == InputStatus.END_OF_INPUT;
  }

  @Override
  void receive(byte[] message) throws Exception {
    byte[] content = SourceMessage.contentOf(message);
    switch (SourceMessage.kindOf(message)) {
      case SPLITS:
        if (hasEnded) {
          throw new IllegalStateException("the enumerator has given splits to a reader that has ended");
        }
        WireIn in = new WireIn(content);
        List<byte[]> splits = new ArrayList<>();
        for (int count = in.count(); count > 0; count--) {
          splits.add(in.sized());
        }
        addSplits(splits);
        break;
      case NO_MORE_SPLITS: reader.notifyNoMoreSplits(); break;
      default: reader.handleSourceEvents(InstantiationUtil.deserializeObject(content, loader()));
    }
  }

  @Override
  void snapshot(long checkpoint, SavedState.Snapshot snapshot) throws IOException {
    snapshot.add(SPLITS, splitSerializer, reader.snapshotState(checkpoint));
  }

  @Override
  void complete(long checkpoint) throws Exception {
    reader.notifyCheckpointComplete(checkpoint);
    if (getIndexOfSubtask() == 0) {
      WireOut number = new WireOut();
      number.varint(checkpoint);
      outbox.add(SourceMessage.CHECKPOINT_COMPLETE.with(number.toArray()));
    }
  }

  @Override
  public void close() throws Exception {
    reader.close();
  }

  @Override
  public SourceReaderMetricGroup metricGroup() {
    return UnregisteredMetricsGroup.createSourceReaderMetricGroup();
  }

  @Override
  public Configuration getConfiguration() {
    return opening.table.configuration;
  }

  @Override
  public String getLocalHostName() {
    return "localhost";
  }

  @Override
  public int getIndexOfSubtask() {
    return opening.task.getIndexOfThisSubtask();
  }

  @Override
  public int currentParallelism() {
    return opening.task.getNumberOfParallelSubtasks();
  }

  @Override
  public void sendSplitRequest() {
    send(SourceMessage.REQUEST_SPLIT.alone());
  }

  @Override
  public void sendSourceEventToCoordinator(SourceEvent event) {
    try {
      send(SourceMessage.EVENT.with(InstantiationUtil.serializeObject(event)));
    } catch (IOException unwritable) {
      throw new UncheckedIOException(unwritable);
    }
  }

  @Override
  public UserCodeClassLoader getUserCodeClassLoader() {
    return opening.getUserCodeClassLoader();
  }
}
