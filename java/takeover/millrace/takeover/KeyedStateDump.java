package millrace.takeover;

import java.io.Closeable;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.common.typeutils.base.ListSerializer;
import org.apache.flink.api.common.typeutils.base.MapSerializer;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.core.memory.DataInputDeserializer;
import org.apache.flink.core.memory.DataInputViewStreamWrapper;
import org.apache.flink.runtime.state.CompositeKeySerializationUtils;
import org.apache.flink.runtime.state.KeyGroupsSavepointStateHandle;
import org.apache.flink.runtime.state.KeyedBackendSerializationProxy;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.StateSerializerProvider;
import org.apache.flink.runtime.state.metainfo.StateMetaInfoSnapshot;
import org.apache.flink.runtime.state.metainfo.StateMetaInfoSnapshot.CommonOptionsKeys;
import org.apache.flink.runtime.state.metainfo.StateMetaInfoSnapshot.CommonSerializerKeys;
import org.apache.flink.runtime.state.restore.FullSnapshotRestoreOperation;
import org.apache.flink.runtime.state.restore.KeyGroup;
import org.apache.flink.runtime.state.restore.KeyGroupEntry;
import org.apache.flink.runtime.state.restore.SavepointRestoreResult;
import org.apache.flink.runtime.state.restore.ThrowingIterator;
import org.apache.flink.runtime.state.ttl.TtlValue;

/**
 * Writes each keyed state of one operator to a file, with a line of JSON for each entry: [key, namespace, map key,
 * value, time of writing]. The last is null without a TTL. Of the timers in event time only the earliest is kept.
 */
final class KeyedStateDump implements Closeable {
  private static final ClassLoader LOADER = KeyedStateDump.class.getClassLoader();

  private final Path folder;
  private final String filePrefix;
  private final int groupBytes;
  private final Map<String, State> states = new LinkedHashMap<>();
  private long earliestTimer = Long.MAX_VALUE;

  KeyedStateDump(Path folder, String filePrefix, int keyGroups) {
    this.folder = folder;
    this.filePrefix = filePrefix;
    this.groupBytes = CompositeKeySerializationUtils.computeRequiredBytesInKeyGroupPrefix(keyGroups);
  }

  long earliestTimer() {
    return earliestTimer;
  }

  Map<String, Object> describe() {
    Map<String, Object> all = new LinkedHashMap<>();
    states.forEach((name, state) -> all.put(name, Map.of("file", state.file, "entries", state.entries)));
    return all;
  }

  void add(KeyedStateHandle handle) throws Exception {
    if (!(handle instanceof KeyGroupsSavepointStateHandle)) {
      throw new IOException("it is not canonical; take it with `flink stop --type canonical`");
    }
    KeyedBackendSerializationProxy<Object> header = new KeyedBackendSerializationProxy<>(LOADER);
    try (FSDataInputStream in = ((KeyGroupsSavepointStateHandle) handle).openInputStream()) {
      header.read(new DataInputViewStreamWrapper(in));
    }
    TypeSerializer<Object> keys = header.getKeySerializerSnapshot().restoreSerializer();
    var restore = new FullSnapshotRestoreOperation<>(handle.getKeyGroupRange(), LOADER, List.of(handle),
                                                     StateSerializerProvider.fromNewRegisteredSerializer(keys));
    try (ThrowingIterator<SavepointRestoreResult> results = restore.restore()) {
      while (results.hasNext()) {
        add(results.next(), keys);
      }
    }
  }

  private void add(SavepointRestoreResult result, TypeSerializer<Object> keys) throws Exception {
    try (ThrowingIterator<KeyGroup> groups = result.getRestoredKeyGroups()) {
      while (groups.hasNext()) {
        try (ThrowingIterator<KeyGroupEntry> entries = groups.next().getKeyGroupEntries()) {
          while (entries.hasNext()) {
            KeyGroupEntry entry = entries.next();
            add(entry, result.getStateMetaInfoSnapshots().get(entry.getKvStateId()), keys);
          }
        }
      }
    }
  }

  private void add(KeyGroupEntry entry, StateMetaInfoSnapshot meta, TypeSerializer<Object> keys) throws IOException {
    DataInputDeserializer key =
        new DataInputDeserializer(entry.getKey(), groupBytes, entry.getKey().length - groupBytes);
    if (meta.getBackendStateType() == StateMetaInfoSnapshot.BackendStateType.PRIORITY_QUEUE) {
      // A timer begins with its time, whose sign is flipped.
      if (meta.getName().contains("/event_")) {
        earliestTimer = Math.min(earliestTimer, key.readLong() ^ Long.MIN_VALUE);
      }
      return;
    }
    State state = states.get(meta.getName());
    if (state == null) {
      state = new State(meta, keys, filePrefix + "-" + states.size());
      states.put(meta.getName(), state);
    }
    state.write(key, new DataInputDeserializer(entry.getValue()));
  }

  @Override
  public void close() throws IOException {
    for (State state : states.values()) {
      state.out.close();
    }
  }

  /** A serializer, and the way from what it reads to plain values. */
  private static final class Part {
    final TypeSerializer<?> serializer;
    final PlainValues plain;

    Part(TypeSerializer<?> serializer) {
      this.serializer = serializer;
      this.plain = new PlainValues(serializer);
    }
  }

  private final class State {
    final String file;
    final Writer out;
    final Part key;
    final Part namespace;
    final Part mapKey;
    final Part value;
    final boolean isList;
    long entries;

    State(StateMetaInfoSnapshot meta, TypeSerializer<?> keys, String file) throws IOException {
      this.file = file;
      out = Files.newBufferedWriter(folder.resolve(file));
      key = new Part(keys);
      namespace =
          new Part(meta.getTypeSerializerSnapshot(CommonSerializerKeys.NAMESPACE_SERIALIZER).restoreSerializer());
      TypeSerializer<?> whole =
          meta.getTypeSerializerSnapshot(CommonSerializerKeys.VALUE_SERIALIZER).restoreSerializer();
      String kind = meta.getOption(CommonOptionsKeys.KEYED_STATE_TYPE);
      isList = kind.equals("LIST");
      if (kind.equals("MAP")) {
        MapSerializer<?, ?> map = PlainValues.find(whole, MapSerializer.class);
        mapKey = new Part(map.getKeySerializer());
        value = new Part(map.getValueSerializer());
      } else {
        ListSerializer<?> list = isList ? PlainValues.find(whole, ListSerializer.class) : null;
        mapKey = null;
        value = new Part(isList ? list.getElementSerializer() : whole);
      }
    }

    void write(DataInputDeserializer keyBytes, DataInputDeserializer valueBytes) throws IOException {
      boolean isAmbiguous = CompositeKeySerializationUtils.isAmbiguousKeyPossible(key.serializer, namespace.serializer);
      Object[] line = new Object[5];
      line[0] = key.plain.of(CompositeKeySerializationUtils.readKey(key.serializer, keyBytes, isAmbiguous));
      line[1] =
          namespace.plain.of(CompositeKeySerializationUtils.readNamespace(namespace.serializer, keyBytes, isAmbiguous));
      if (mapKey != null) {
        line[2] = mapKey.plain.of(mapKey.serializer.deserialize(keyBytes));
      }
      Object read = readValue(valueBytes);
      line[3] = value.plain.of(read);
      line[4] = read instanceof TtlValue ? ((TtlValue<?>) read).getLastAccessTimestamp() : null;
      out.write(JsonText.of(Arrays.asList(line)));
      out.write('\n');
      entries++;
    }

    /** A byte parts the items of a list, and one says whether the value in a map is null. */
    private Object readValue(DataInputDeserializer in) throws IOException {
      if (!isList) {
        return mapKey != null && in.readBoolean() ? null : value.serializer.deserialize(in);
      }
      List<Object> items = new ArrayList<>();
      for (; in.available() > 0; in.skipBytes(1)) {
        items.add(value.serializer.deserialize(in));
      }
      return items;
    }
  }
}
