package millrace.helper;

import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayDeque;
import java.util.List;
import org.apache.flink.api.common.io.InputFormat;
import org.apache.flink.api.common.io.RichInputFormat;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.io.InputSplit;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.InstantiationUtil;

/** An InputFormat as a Source, so that its splits are made once and are in the checkpoints. Flink reads all again. */
final class InputFormatSource implements Source<RowData, InputFormatSource.Split, ArrayDeque<InputFormatSource.Split>> {
  private static final long serialVersionUID = 1;

  /** Checkpoints hold it in Java's serialized form, so its name and its fields must not change. */
  static final class Split implements SourceSplit, Serializable {
    private static final long serialVersionUID = 1;

    final InputSplit input;
    long rowsRead;
    long hashOfRows;

    Split(InputSplit input) {
      this.input = input;
    }

    @Override
    public String splitId() {
      return String.valueOf(input.getSplitNumber());
    }
  }

  private final InputFormat<RowData, InputSplit> format;
  private final RowType produced;

  @SuppressWarnings("unchecked")
  InputFormatSource(InputFormat<RowData, ?> format, RowType produced) {
    this.format = (InputFormat<RowData, InputSplit>) format;
    this.produced = produced;
  }

  @Override
  public Boundedness getBoundedness() {
    return Boundedness.BOUNDED;
  }

  @Override
  public SourceReader<RowData, Split> createReader(SourceReaderContext context) throws IOException {
    if (format instanceof RichInputFormat) {
      ((RichInputFormat<?, ?>) format).setRuntimeContext(((Part) context).opening.runtimeContext());
    }
    return new InputFormatReader(format, produced, context);
  }

  @Override
  public SplitEnumerator<Split, ArrayDeque<Split>> createEnumerator(SplitEnumeratorContext<Split> context)
      throws IOException {
    format.configure(new Configuration());
    ArrayDeque<Split> splits = new ArrayDeque<>();
    for (InputSplit input : format.createInputSplits(context.currentParallelism())) {
      splits.add(new Split(input));
    }
    return restoreEnumerator(context, splits);
  }

  @Override
  public SplitEnumerator<Split, ArrayDeque<Split>> restoreEnumerator(SplitEnumeratorContext<Split> context,
                                                                     ArrayDeque<Split> left) {
    return new SplitEnumerator<>() {
      @Override
      public void handleSplitRequest(int subtask, String host) {
        if (left.isEmpty()) {
          context.signalNoMoreSplits(subtask);
        } else {
          context.assignSplit(left.remove(), subtask);
        }
      }

      @Override
      public void addSplitsBack(List<Split> splits, int subtask) {
        left.addAll(splits);
      }

      @Override
      public ArrayDeque<Split> snapshotState(long checkpoint) {
        return left;
      }

      @Override
      public void start() {}

      @Override
      public void addReader(int subtask) {}

      @Override
      public void close() {}
    };
  }

  @Override
  public SimpleVersionedSerializer<Split> getSplitSerializer() {
    return new JavaSerializer<>();
  }

  @Override
  public SimpleVersionedSerializer<ArrayDeque<Split>> getEnumeratorCheckpointSerializer() {
    return new JavaSerializer<>();
  }

  private static final class JavaSerializer<T> implements SimpleVersionedSerializer<T> {
    @Override
    public int getVersion() {
      return 1;
    }

    @Override
    public byte[] serialize(T value) throws IOException {
      return InstantiationUtil.serializeObject(value);
    }

    @Override
    public T deserialize(int version, byte[] bytes) throws IOException {
      try {
        return InstantiationUtil.deserializeObject(bytes, Thread.currentThread().getContextClassLoader());
      } catch (ClassNotFoundException missing) {
        throw new IOException(missing);
      }
    }
  }
}
