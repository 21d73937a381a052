package millrace.takeover;

import java.io.DataInputStream;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.core.memory.DataInputViewStreamWrapper;
import org.apache.flink.runtime.checkpoint.Checkpoints;
import org.apache.flink.runtime.checkpoint.OperatorState;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.apache.flink.runtime.checkpoint.SavepointType;
import org.apache.flink.runtime.checkpoint.SnapshotType;
import org.apache.flink.runtime.checkpoint.metadata.CheckpointMetadata;
import org.apache.flink.runtime.state.CompletedCheckpointStorageLocation;
import org.apache.flink.runtime.state.CompressibleFSDataInputStream;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.OperatorBackendSerializationProxy;
import org.apache.flink.runtime.state.OperatorStateHandle;
import org.apache.flink.runtime.state.SnappyStreamCompressionDecorator;
import org.apache.flink.runtime.state.UncompressedStreamCompressionDecorator;
import org.apache.flink.runtime.state.filesystem.AbstractFsCheckpointStorageAccess;
import org.apache.flink.runtime.state.metainfo.StateMetaInfoSnapshot;

/**
 * Writes savepoint.json: how the job was stopped, and for each operator its name, the items of its states that have no
 * key, and where {@link KeyedStateDump} has written the others.
 */
final class SavepointDump {
  private static final ClassLoader LOADER = SavepointDump.class.getClassLoader();

  private final Path folder;

  SavepointDump(Path folder) {
    this.folder = folder;
  }

  void write(String savepoint) throws Exception {
    CheckpointMetadata metadata = load(savepoint);
    List<Object> operators = new ArrayList<>();
    for (OperatorState operator : metadata.getOperatorStates()) {
      operators.add(describe(operator, "state-" + operators.size()));
    }
    SnapshotType type =
        metadata.getCheckpointProperties() == null ? null : metadata.getCheckpointProperties().getCheckpointType();
    String action = type instanceof SavepointType ? ((SavepointType) type).getPostCheckpointAction().name() : "NONE";
    Files.writeString(folder.resolve("savepoint.json"), JsonText.of(Map.of("action", action, "operators", operators)));
  }

  private static CheckpointMetadata load(String savepoint) throws IOException {
    CompletedCheckpointStorageLocation location = AbstractFsCheckpointStorageAccess.resolveCheckpointPointer(savepoint);
    try (DataInputStream in = new DataInputStream(location.getMetadataHandle().openInputStream())) {
      return Checkpoints.loadCheckpointMetadata(in, LOADER, savepoint);
    }
  }

  private Map<String, Object> describe(OperatorState operator, String filePrefix) throws Exception {
    String name = operator.getOperatorName().orElseThrow(
        () -> new IOException("it does not name its operators; restore it in Flink 2, and take another"));
    Map<String, List<Object>> lists = new LinkedHashMap<>();
    try (KeyedStateDump keyed = new KeyedStateDump(folder, filePrefix, operator.getMaxParallelism())) {
      for (OperatorSubtaskState subtask : operator.getStates()) {
        for (OperatorStateHandle handle : subtask.getManagedOperatorState()) {
          readLists(handle, lists);
        }
        for (KeyedStateHandle handle : subtask.getManagedKeyedState()) {
          keyed.add(handle);
        }
      }
      return Map.of("name", name, "lists", lists, "keyed", keyed.describe(), "earliest_timer", keyed.earliestTimer());
    }
  }

  private static boolean isCompressed(OperatorBackendSerializationProxy header) throws ReflectiveOperationException {
    Method hidden = OperatorBackendSerializationProxy.class.getDeclaredMethod("isUsingStateCompression");
    hidden.setAccessible(true);
    return (Boolean) hidden.invoke(header);
  }

  /** An item that is neither bytes nor a number is written as null. */
  private static void readLists(OperatorStateHandle handle, Map<String, List<Object>> lists) throws Exception {
    if (handle.getStateNameToPartitionOffsets().isEmpty()) {
      return;
    }
    try (FSDataInputStream in = handle.openInputStream()) {
      OperatorBackendSerializationProxy header = new OperatorBackendSerializationProxy(LOADER);
      header.read(new DataInputViewStreamWrapper(in));
      try (FSDataInputStream items = new CompressibleFSDataInputStream(
               in,
               isCompressed(header) ? SnappyStreamCompressionDecorator.INSTANCE
                                    : UncompressedStreamCompressionDecorator.INSTANCE)) {
        for (StateMetaInfoSnapshot state : header.getOperatorStateMetaInfoSnapshots()) {
          var serializer = state.getTypeSerializerSnapshot(StateMetaInfoSnapshot.CommonSerializerKeys.VALUE_SERIALIZER)
                               .restoreSerializer();
          List<Object> list = lists.computeIfAbsent(state.getName(), name -> new ArrayList<>());
          for (long offset : handle.getStateNameToPartitionOffsets().get(state.getName()).getOffsets()) {
            items.seek(offset);
            Object item = serializer.deserialize(new DataInputViewStreamWrapper(items));
            list.add(item instanceof byte[] || item instanceof Long ? item : null);
          }
        }
      }
    }
  }
}
