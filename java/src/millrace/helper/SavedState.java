package millrace.helper;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.stream.Collectors;
import org.apache.flink.core.io.SimpleVersionedSerialization;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/**
 * The state of a connector: named lists of elements, for each subtask and for the enumerator. A snapshot is its
 * version, its subtask, the parallelism, the checkpoint, and each list's name and elements. Checkpoints store it.
 */
final class SavedState {
  private static final int VERSION = 1;

  /** One subtask's. */
  static final class Snapshot {
    private final Map<String, List<byte[]>> lists = new LinkedHashMap<>();
    private final int subtask;
    private final int parallelism;
    private final long checkpoint;

    Snapshot(int subtask, int parallelism, long checkpoint) {
      this.subtask = subtask;
      this.parallelism = parallelism;
      this.checkpoint = checkpoint;
    }

    List<byte[]> list(String name) {
      return lists.computeIfAbsent(name, key -> new ArrayList<>());
    }

    <T> void add(String name, SimpleVersionedSerializer<T> serializer, Iterable<T> elements) throws IOException {
      for (T element : elements) {
        list(name).add(SimpleVersionedSerialization.writeVersionAndSerialize(serializer, element));
      }
    }

    void writeTo(WireOut out) {
      List.<Number>of(VERSION, subtask, parallelism, checkpoint, lists.size())
          .forEach(number -> out.varint(number.longValue()));
      lists.forEach((name, elements) -> {
        out.text(name);
        out.varint(elements.size());
        elements.forEach(element -> out.sized(element, element.length));
      });
    }
  }

  private final List<Snapshot> snapshots = new ArrayList<>();
  private final int subtask;
  private final int parallelism;

  SavedState(WireIn request, int subtask, int parallelism) {
    this.subtask = subtask;
    this.parallelism = parallelism;
    for (int count = request.count(); count > 0; count--) {
      snapshots.add(read(new WireIn(request.sized())));
    }
    snapshots.sort(Comparator.comparingInt(snapshot -> snapshot.subtask));
  }

  private static Snapshot read(WireIn in) {
    if (in.count() != VERSION) {
      throw new Failure(Failure.UNSUPPORTED, "its state was saved by a later release of Millrace", "");
    }
    Snapshot snapshot = new Snapshot(in.count(), in.count(), in.varint());
    for (int lists = in.count(); lists > 0; lists--) {
      List<byte[]> elements = snapshot.list(in.text());
      for (int count = in.count(); count > 0; count--) {
        elements.add(in.sized());
      }
    }
    return snapshot;
  }

  Snapshot begin(long checkpoint) {
    return new Snapshot(subtask, parallelism, checkpoint);
  }

  /** Nothing for a job that starts afresh. */
  OptionalLong checkpoint() {
    return snapshots.stream().mapToLong(snapshot -> snapshot.checkpoint).max();
  }

  /** The elements of all subtasks. */
  List<byte[]> union(String name) {
    return snapshots.stream().flatMap(snapshot -> snapshot.list(name).stream()).collect(Collectors.toList());
  }

  /** As in Flink: the subtask's own elements, or every nth of all after a rescale. */
  List<byte[]> share(String name) {
    if (snapshots.stream().allMatch(snapshot -> snapshot.parallelism == parallelism)) {
      return snapshots.stream()
          .filter(snapshot -> snapshot.subtask == subtask)
          .flatMap(snapshot -> snapshot.list(name).stream())
          .collect(Collectors.toList());
    }
    List<byte[]> all = union(name);
    List<byte[]> share = new ArrayList<>();
    for (int place = subtask; place < all.size(); place += parallelism) {
      share.add(all.get(place));
    }
    return share;
  }

  /** Whether the list has an element for this subtask, or after a rescale for every subtask. */
  boolean isMarked(String name) {
    return !snapshots.isEmpty()
        && snapshots.stream()
               .filter(snapshot -> snapshot.parallelism != parallelism || snapshot.subtask == subtask)
               .noneMatch(snapshot -> snapshot.list(name).isEmpty());
  }

  static <T> List<T> decode(List<byte[]> elements, SimpleVersionedSerializer<T> serializer) throws IOException {
    List<T> values = new ArrayList<>();
    for (byte[] element : elements) {
      values.add(SimpleVersionedSerialization.readVersionAndDeSerialize(serializer, element));
    }
    return values;
  }
}
