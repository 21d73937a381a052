package millrace.helper;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.api.common.functions.DefaultOpenContext;
import org.apache.flink.api.common.functions.Function;
import org.apache.flink.api.common.functions.util.FunctionUtils;
import org.apache.flink.api.common.state.BroadcastState;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.state.KeyedStateStore;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.OperatorStateStore;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.checkpoint.ListCheckpointed;
import org.apache.flink.util.InstantiationUtil;

/** Opens one of Flink's older source or sink functions, and keeps its lists of operator state. */
final class FunctionState implements FunctionInitializationContext, OperatorStateStore {
  private static final String PREFIX = "function ";

  private final Function function;
  private final SavedState saved;
  private final Map<String, HeapList<?>> lists = new LinkedHashMap<>();

  private static final class HeapList<T> implements ListState<T> {
    private final List<T> elements = new ArrayList<>();
    private final TypeSerializer<T> serializer;

    HeapList(TypeSerializer<T> serializer, List<byte[]> restored) throws IOException {
      this.serializer = serializer;
      for (byte[] element : restored) {
        elements.add(InstantiationUtil.deserializeFromByteArray(serializer, element));
      }
    }

    void saveTo(List<byte[]> encoded) throws IOException {
      for (T element : elements) {
        encoded.add(InstantiationUtil.serializeToByteArray(serializer, element));
      }
    }

    @Override
    public Iterable<T> get() {
      return elements;
    }

    @Override
    public void add(T element) {
      elements.add(element);
    }

    @Override
    public void addAll(List<T> more) {
      elements.addAll(more);
    }

    @Override
    public void update(List<T> others) {
      clear();
      addAll(others);
    }

    @Override
    public void clear() {
      elements.clear();
    }
  }

  FunctionState(Function function, Opening opening) throws Exception {
    this.function = function;
    saved = opening.state;
    if (function instanceof ListCheckpointed) {
      throw unsupported("ListCheckpointed");
    }
    FunctionUtils.setFunctionRuntimeContext(function, opening.runtimeContext());
    if (function instanceof CheckpointedFunction) {
      ((CheckpointedFunction) function).initializeState(this);
    }
    FunctionUtils.openFunction(function, DefaultOpenContext.INSTANCE);
  }

  void snapshot(long checkpoint, SavedState.Snapshot snapshot) throws Exception {
    long now = System.currentTimeMillis();
    if (function instanceof CheckpointedFunction) {
      ((CheckpointedFunction) function).snapshotState(new FunctionSnapshotContext() {
        @Override
        public long getCheckpointId() {
          return checkpoint;
        }

        @Override
        public long getCheckpointTimestamp() {
          return now;
        }
      });
    }
    for (var list : lists.entrySet()) {
      list.getValue().saveTo(snapshot.list(PREFIX + list.getKey()));
    }
  }

  void complete(long checkpoint) throws Exception {
    if (function instanceof CheckpointListener) {
      ((CheckpointListener) function).notifyCheckpointComplete(checkpoint);
    }
  }

  void close() throws Exception {
    FunctionUtils.closeFunction(function);
  }

  @SuppressWarnings("unchecked")
  private <T> ListState<T> list(String name, TypeSerializer<T> serializer, boolean isUnion) throws IOException {
    if (!lists.containsKey(name)) {
      lists.put(name, new HeapList<>(serializer, isUnion ? saved.union(PREFIX + name) : saved.share(PREFIX + name)));
    }
    return (ListState<T>) lists.get(name);
  }

  private static Failure unsupported(String what) {
    return new Failure(Failure.UNSUPPORTED, what + " is not supported in a connector from a jar", "");
  }

  @Override
  public <T> ListState<T> getListState(ListStateDescriptor<T> descriptor) throws IOException {
    descriptor.initializeSerializerUnlessSet(new ExecutionConfig());
    return list(descriptor.getName(), descriptor.getElementSerializer(), false);
  }

  @Override
  public <T> ListState<T> getUnionListState(ListStateDescriptor<T> descriptor) throws IOException {
    descriptor.initializeSerializerUnlessSet(new ExecutionConfig());
    return list(descriptor.getName(), descriptor.getElementSerializer(), true);
  }

  @Override
  public <K, V> BroadcastState<K, V> getBroadcastState(MapStateDescriptor<K, V> descriptor) {
    throw unsupported("broadcast state");
  }

  @Override
  public <K, V> BroadcastState<K, V> getBroadcastState(
      org.apache.flink.api.common.state.v2.MapStateDescriptor<K, V> descriptor) {
    throw unsupported("broadcast state");
  }

  @Override
  public <T> org.apache.flink.api.common.state.v2.ListState<T> getListState(
      org.apache.flink.api.common.state.v2.ListStateDescriptor<T> descriptor) {
    throw unsupported("asynchronous state");
  }

  @Override
  public <T> org.apache.flink.api.common.state.v2.ListState<T> getUnionListState(
      org.apache.flink.api.common.state.v2.ListStateDescriptor<T> descriptor) {
    throw unsupported("asynchronous state");
  }

  @Override
  public Set<String> getRegisteredStateNames() {
    return lists.keySet();
  }

  @Override
  public Set<String> getRegisteredBroadcastStateNames() {
    return Set.of();
  }

  @Override
  public OptionalLong getRestoredCheckpointId() {
    return saved.checkpoint();
  }

  @Override
  public OperatorStateStore getOperatorStateStore() {
    return this;
  }

  @Override
  public KeyedStateStore getKeyedStateStore() {
    throw unsupported("keyed state");
  }
}
