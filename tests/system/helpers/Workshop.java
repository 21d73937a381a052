import java.io.IOException;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.*;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.io.GenericInputFormat;
import org.apache.flink.api.common.io.OutputFormat;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.connector.sink2.*;
import org.apache.flink.api.connector.source.*;
import org.apache.flink.configuration.*;
import org.apache.flink.core.io.GenericInputSplit;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.legacy.table.connector.source.SourceFunctionProvider;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.functions.source.legacy.RichParallelSourceFunction;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.format.DecodingFormat;
import org.apache.flink.table.connector.format.EncodingFormat;
import org.apache.flink.table.connector.sink.*;
import org.apache.flink.table.connector.source.*;
import org.apache.flink.table.connector.source.abilities.*;
import org.apache.flink.table.connector.source.lookup.AsyncLookupFunctionProvider;
import org.apache.flink.table.data.*;
import org.apache.flink.table.factories.*;
import org.apache.flink.table.functions.AsyncLookupFunction;
import org.apache.flink.table.types.DataType;
import org.apache.flink.util.InstantiationUtil;

/**
 * The connector 'workshop', in each of Flink's styles. As a source it has `splits` splits, each of which counts from 0
 * to `rows`, as the columns `split`, `n`, `ts` and `detail`. As a sink it writes its first two columns to files in
 * `path`.
 */
public class Workshop implements DynamicTableSourceFactory, DynamicTableSinkFactory {
  static final ConfigOption<String> STYLE = ConfigOptions.key("style").stringType().defaultValue("new");
  static final ConfigOption<Integer> SPLITS = ConfigOptions.key("splits").intType().defaultValue(2);
  static final ConfigOption<Integer> ROWS = ConfigOptions.key("rows").intType().defaultValue(3);
  static final ConfigOption<String> PATH = ConfigOptions.key("path").stringType().defaultValue("");
  static final ConfigOption<String> PASSWORD = ConfigOptions.key("password").stringType().defaultValue("");

  public String factoryIdentifier() {
    return "workshop";
  }
  public Set<ConfigOption<?>> requiredOptions() {
    return Set.of();
  }
  public Set<ConfigOption<?>> optionalOptions() {
    return Set.of(STYLE, SPLITS, ROWS, PATH, PASSWORD);
  }

  private ReadableConfig optionsOf(Context context) {
    FactoryUtil.TableFactoryHelper helper = FactoryUtil.createTableFactoryHelper(this, context);
    helper.validate();
    return helper.getOptions();
  }

  public DynamicTableSource createDynamicTableSource(Context context) {
    return new Counts(optionsOf(context), context.getPhysicalRowDataType());
  }

  public DynamicTableSink createDynamicTableSink(Context context) {
    String style = optionsOf(context).get(STYLE);
    String path = optionsOf(context).get(PATH);
    return new DynamicTableSink() {
      public ChangelogMode getChangelogMode(ChangelogMode asked) {
        return style.equals("new") ? ChangelogMode.insertOnly() : asked;
      }
      public DynamicTableSink copy() {
        return this;
      }
      public String asSummaryString() {
        return style;
      }
      public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context context) {
        if (style.equals("targets") && context.getTargetColumns().isPresent())
          throw new IllegalStateException("it is to write " + Arrays.deepToString(context.getTargetColumns().get()));
        if (style.equals("topology"))
          return (DataStreamSinkProvider) (provider, stream) -> stream.rebalance().sinkTo(new Ledger(path));
        if (style.equals("attached"))
          return (DataStreamSinkProvider) (provider, stream) -> stream.sinkTo(new Ledger(path)).name("ledger");
        return style.equals("new") ? SinkV2Provider.of(new Ledger(path)) : OutputFormatProvider.of(new Appender(path));
      }
    };
  }

  static <T> SimpleVersionedSerializer<T> serializer() {
    return new SimpleVersionedSerializer<>() {
      public int getVersion() {
        return 1;
      }
      public byte[] serialize(T value) throws IOException {
        return InstantiationUtil.serializeObject(value);
      }
      public T deserialize(int version, byte[] bytes) throws IOException {
        try {
          return InstantiationUtil.deserializeObject(bytes, Workshop.class.getClassLoader());
        } catch (ClassNotFoundException missing) {
          throw new IOException(missing);
        }
      }
    };
  }

  public static class Position implements SourceSplit, Serializable {
    public int split;
    public int next;
    public String splitId() {
      return String.valueOf(split);
    }
    static Position of(int split) {
      Position made = new Position();
      made.split = split;
      return made;
    }
  }

  static class Counts implements ScanTableSource, LookupTableSource, SupportsProjectionPushDown,
                                 SupportsReadingMetadata, SupportsWatermarkPushDown,
                                 Source<RowData, Position, ArrayList<Position>> {
    final String style, path, password;
    final int splits, rows;
    ArrayList<String> fields;

    Counts(ReadableConfig options, DataType type) {
      style = options.get(STYLE);
      path = options.get(PATH);
      password = options.get(PASSWORD);
      splits = options.get(SPLITS);
      rows = options.get(ROWS);
      fields = new ArrayList<>(DataType.getFieldNames(type));
    }

    /** With a `path`, the source goes only as far as the number in that file. */
    boolean mayRead(int n) throws IOException {
      return path.isEmpty() || n < Integer.parseInt(Files.readString(Path.of(path)));
    }

    RowData row(int split, int n) {
      Map<String, Object> values =
          Map.of("split", split, "n", n, "ts", TimestampData.fromEpochMillis(1000L * n), "detail",
                 GenericRowData.of(StringData.fromString("d" + n), -n), "origin",
                 StringData.fromString(String.join(" ", fields)), "password-length", password.length());
      return GenericRowData.of(fields.stream().map(values::get).toArray());
    }

    public ChangelogMode getChangelogMode() {
      return ChangelogMode.insertOnly();
    }
    public DynamicTableSource copy() {
      return this;
    }
    public String asSummaryString() {
      return style;
    }
    public boolean supportsNestedProjection() {
      return false;
    }
    public void applyProjection(int[][] places, DataType type) {
      fields = new ArrayList<>(DataType.getFieldNames(type));
    }
    public void applyWatermark(WatermarkStrategy<RowData> strategy) {}
    public void applyReadableMetadata(List<String> keys, DataType type) {
      fields.addAll(keys);
    }
    public Map<String, DataType> listReadableMetadata() {
      return new TreeMap<>(Map.of("origin", DataTypes.STRING(), "password-length", DataTypes.INT()));
    }

    public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) {
      if (style.equals("function"))
        return SourceFunctionProvider.of(new CountingFunction(this), true);
      return style.equals("format") ? InputFormatProvider.of(new CountingFormat(this)) : SourceProvider.of(this);
    }

    public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
      return AsyncLookupFunctionProvider.of(new AsyncLookupFunction() {
        public CompletableFuture<Collection<RowData>> asyncLookup(RowData key) {
          return CompletableFuture.supplyAsync(
              () -> key.getInt(0) < rows ? List.of(row(0, key.getInt(0)), row(1, key.getInt(0))) : List.of());
        }
      });
    }

    public Boundedness getBoundedness() {
      return Boundedness.BOUNDED;
    }
    public SimpleVersionedSerializer<Position> getSplitSerializer() {
      return serializer();
    }
    public SimpleVersionedSerializer<ArrayList<Position>> getEnumeratorCheckpointSerializer() {
      return serializer();
    }

    public SplitEnumerator<Position, ArrayList<Position>> createEnumerator(SplitEnumeratorContext<Position> context) {
      ArrayList<Position> all = new ArrayList<>();
      for (int split = 0; split < splits; split++) all.add(Position.of(split));
      return restoreEnumerator(context, all);
    }

    /** It hands out two splits at a time, from a callback. */
    public SplitEnumerator<Position, ArrayList<Position>> restoreEnumerator(SplitEnumeratorContext<Position> context,
                                                                            ArrayList<Position> left) {
      return new SplitEnumerator<>() {
        public void handleSplitRequest(int subtask, String host) {
          context.callAsync(() -> subtask, (reader, failure) -> {
            List<Position> some = left.subList(0, Math.min(2, left.size()));
            if (some.isEmpty())
              context.signalNoMoreSplits(reader);
            else
              context.assignSplits(new SplitsAssignment<>(Map.of(reader, List.copyOf(some))));
            some.clear();
          });
        }
        public ArrayList<Position> snapshotState(long checkpoint) {
          return left;
        }
        public void addSplitsBack(List<Position> back, int subtask) {
          left.addAll(back);
        }
        public void addReader(int subtask) {}
        public void start() {}
        public void close() {}
      };
    }

    /**
     * It reads one split to its end before the next, so only a watermark for each split keeps the rows of that on
     * time.
     */
    public SourceReader<RowData, Position> createReader(SourceReaderContext context) {
      return new SourceReader<>() {
        final LinkedList<Position> mine = new LinkedList<>();
        boolean noMore;
        public void start() {
          if (mine.isEmpty())
            context.sendSplitRequest();
        }
        public InputStatus pollNext(ReaderOutput<RowData> output) throws IOException {
          if (mine.isEmpty())
            return noMore ? InputStatus.END_OF_INPUT : InputStatus.NOTHING_AVAILABLE;
          Position at = mine.peek();
          if (at.next == rows) {
            output.releaseOutputForSplit(mine.remove().splitId());
            start();
          } else if (mayRead(at.next)) {
            output.createOutputForSplit(at.splitId()).collect(row(at.split, at.next++));
          } else {
            return InputStatus.NOTHING_AVAILABLE;
          }
          return InputStatus.MORE_AVAILABLE;
        }
        public List<Position> snapshotState(long checkpoint) {
          return mine;
        }
        public CompletableFuture<Void> isAvailable() {
          return new CompletableFuture<>();
        }
        public void addSplits(List<Position> more) {
          mine.addAll(more);
        }
        public void notifyNoMoreSplits() {
          noMore = true;
        }
        public void close() {}
      };
    }
  }

  static class CountingFunction extends RichParallelSourceFunction<RowData> implements CheckpointedFunction {
    final Counts counts;
    final ArrayList<Position> mine = new ArrayList<>();
    transient ListState<Position> state;

    CountingFunction(Counts counts) {
      this.counts = counts;
    }

    public void initializeState(FunctionInitializationContext context) throws Exception {
      state = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("positions", Position.class));
      state.get().forEach(mine::add);
      var task = getRuntimeContext().getTaskInfo();
      for (int split = task.getIndexOfThisSubtask(); !context.isRestored() && split < counts.splits;
           split += task.getNumberOfParallelSubtasks()) {
        mine.add(Position.of(split));
      }
    }

    public void run(SourceContext<RowData> context) throws Exception {
      for (Position at : mine) {
        while (at.next < counts.rows) {
          while (!counts.mayRead(at.next)) Thread.sleep(10);
          synchronized (context.getCheckpointLock()) {
            context.collect(counts.row(at.split, at.next++));
          }
        }
      }
    }

    public void snapshotState(FunctionSnapshotContext context) throws Exception {
      state.update(mine);
    }
    public void cancel() {}
  }

  static class CountingFormat extends GenericInputFormat<RowData> {
    final Counts counts;
    int next;

    CountingFormat(Counts counts) {
      this.counts = counts;
    }
    public GenericInputSplit[] createInputSplits(int least) throws IOException {
      return super.createInputSplits(counts.splits);
    }
    public void open(GenericInputSplit split) throws IOException {
      super.open(split);
      next = 0;
    }
    public boolean reachedEnd() {
      return next == counts.rows;
    }
    public RowData nextRecord(RowData reuse) {
      return counts.row(partitionNumber, next++);
    }
  }

  static String lineOf(RowData row) {
    return row.getRowKind().shortString() + " " + row.getInt(0) + " " + row.getInt(1) + "\n";
  }

  /** It writes a hidden file for each checkpoint, and renames it to commit. */
  static class Ledger implements Sink<RowData>, SupportsCommitter<String> {
    final String path;

    Ledger(String path) {
      this.path = path;
    }
    public SimpleVersionedSerializer<String> getCommittableSerializer() {
      return serializer();
    }

    public SinkWriter<RowData> createWriter(WriterInitContext context) {
      return new CommittingSinkWriter<RowData, String>() {
        final StringBuilder lines = new StringBuilder();
        public void write(RowData row, SinkWriter.Context at) {
          lines.append(lineOf(row));
        }
        public Collection<String> prepareCommit() throws IOException {
          if (lines.length() == 0)
            return List.of();
          String name = UUID.randomUUID().toString();
          Files.writeString(Path.of(path, "." + name), lines);
          lines.setLength(0);
          return List.of(name);
        }
        public void flush(boolean isEnd) {}
        public void close() {}
      };
    }

    /** Each commit needs a second try. */
    public Committer<String> createCommitter(CommitterInitContext context) {
      return new Committer<>() {
        public void commit(Collection<CommitRequest<String>> requests) throws IOException {
          for (CommitRequest<String> request : requests) {
            Path hidden = Path.of(path, "." + request.getCommittable());
            if (request.getNumberOfRetries() == 0)
              request.retryLater();
            else if (Files.exists(hidden))
              Files.move(hidden, Path.of(path, request.getCommittable()));
            else
              request.signalAlreadyCommitted();
          }
        }
        public void close() {}
      };
    }
  }

  static class Appender implements OutputFormat<RowData> {
    final String path;
    final StringBuilder lines = new StringBuilder();

    Appender(String path) {
      this.path = path;
    }
    public void configure(Configuration parameters) {}
    public void open(InitializationContext context) {}
    public void writeRecord(RowData row) {
      lines.append(lineOf(row));
    }
    public void close() throws IOException {
      Files.writeString(Path.of(path, "lines"), lines, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }
  }

  /** The format 'pair': a text and a number, with the option `between` between them. */
  public static class Pair implements DeserializationFormatFactory, SerializationFormatFactory {
    static final ConfigOption<String> BETWEEN = ConfigOptions.key("between").stringType().defaultValue("=");

    public String factoryIdentifier() {
      return "pair";
    }
    public Set<ConfigOption<?>> requiredOptions() {
      return Set.of();
    }
    public Set<ConfigOption<?>> optionalOptions() {
      return Set.of(BETWEEN);
    }

    public DecodingFormat<DeserializationSchema<RowData>> createDecodingFormat(DynamicTableFactory.Context context,
                                                                               ReadableConfig options) {
      return new DecodingFormat<>() {
        public ChangelogMode getChangelogMode() {
          return ChangelogMode.insertOnly();
        }
        public DeserializationSchema<RowData> createRuntimeDecoder(DynamicTableSource.Context source, DataType type) {
          return new AbstractDeserializationSchema<>(source.<RowData>createTypeInformation(type)) {
            public RowData deserialize(byte[] message) {
              String[] parts = new String(message, StandardCharsets.UTF_8).split(options.get(BETWEEN));
              return parts[0].startsWith("#")
                  ? null
                  : GenericRowData.of(StringData.fromString(parts[0]), Integer.valueOf(parts[1]));
            }
          };
        }
      };
    }

    public EncodingFormat<SerializationSchema<RowData>> createEncodingFormat(DynamicTableFactory.Context context,
                                                                             ReadableConfig options) {
      return new EncodingFormat<>() {
        public ChangelogMode getChangelogMode() {
          return ChangelogMode.insertOnly();
        }
        public SerializationSchema<RowData> createRuntimeEncoder(DynamicTableSink.Context sink, DataType type) {
          return row -> (row.getString(0) + options.get(BETWEEN) + row.getInt(1)).getBytes(StandardCharsets.UTF_8);
        }
      };
    }
  }
}
