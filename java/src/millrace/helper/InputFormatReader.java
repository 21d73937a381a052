package millrace.helper;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.io.InputFormat;
import org.apache.flink.api.common.io.RichInputFormat;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.io.InputSplit;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.RowType;

/**
 * Reads the splits of an InputFormat. A format has no position, so a restore reads a begun split from its start, passes
 * over the rows that were emitted, and checks by their hash that they are the same ones.
 */
final class InputFormatReader implements SourceReader<RowData, InputFormatSource.Split> {
  private final InputFormat<RowData, InputSplit> format;
  private final RowDataSerializer serializer;
  private final SourceReaderContext context;
  private final Deque<InputFormatSource.Split> splits = new ArrayDeque<>();
  private boolean isOpen;
  private boolean noMoreSplits;
  /** Of the open split, since it was opened. */
  private long rows;
  private long hash;

  InputFormatReader(InputFormat<RowData, InputSplit> format, RowType produced, SourceReaderContext context)
      throws IOException {
    this.format = format;
    this.context = context;
    serializer = new RowDataSerializer(produced);
    format.configure(new Configuration());
    if (format instanceof RichInputFormat) {
      ((RichInputFormat<?, ?>) format).openInputFormat();
    }
  }

  @Override
  public void start() {
    if (splits.isEmpty()) {
      context.sendSplitRequest();
    }
  }

  @Override
  public InputStatus pollNext(ReaderOutput<RowData> output) throws IOException {
    InputFormatSource.Split split = splits.peek();
    if (split == null) {
      return noMoreSplits ? InputStatus.END_OF_INPUT : InputStatus.NOTHING_AVAILABLE;
    }
    if (!isOpen) {
      format.open(split.input);
      isOpen = true;
      rows = 0;
      hash = 0;
    }
    RowData row = format.reachedEnd() ? null : format.nextRecord(new GenericRowData(serializer.getArity()));
    if (row == null) {
      finish(split);
      return InputStatus.MORE_AVAILABLE;
    }
    hash = hash * 1_000_003 + serializer.toBinaryRow(row).hashCode();
    if (++rows > split.rowsRead) {
      split.rowsRead = rows;
      split.hashOfRows = hash;
      output.collect(row);
    } else if (rows == split.rowsRead && hash != split.hashOfRows) {
      throw hasChanged();
    }
    return InputStatus.MORE_AVAILABLE;
  }

  private void finish(InputFormatSource.Split split) throws IOException {
    if (rows < split.rowsRead) {
      throw hasChanged();
    }
    isOpen = false;
    format.close();
    splits.remove();
    start();
  }

  private static Failure hasChanged() {
    return new Failure(Failure.DATA,
                       "the scan cannot go on, since a split now begins with other rows than before the restore",
                       "start the job afresh");
  }

  @Override
  public List<InputFormatSource.Split> snapshotState(long checkpoint) {
    return List.copyOf(splits);
  }

  @Override
  public CompletableFuture<Void> isAvailable() {
    return splits.isEmpty() && !noMoreSplits ? new CompletableFuture<>() : CompletableFuture.completedFuture(null);
  }

  @Override
  public void addSplits(List<InputFormatSource.Split> added) {
    splits.addAll(added);
  }

  @Override
  public void notifyNoMoreSplits() {
    noMoreSplits = true;
  }

  @Override
  public void close() throws IOException {
    if (isOpen) {
      format.close();
    }
    if (format instanceof RichInputFormat) {
      ((RichInputFormat<?, ?>) format).closeInputFormat();
    }
  }
}
