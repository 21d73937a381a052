package millrace.helper;

import java.io.IOException;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.flink.api.connector.sink2.Committer;
import org.apache.flink.api.connector.sink2.CommitterInitContext;
import org.apache.flink.api.connector.sink2.SupportsCommitter;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.SimpleCounter;
import org.apache.flink.metrics.groups.OperatorMetricGroup;
import org.apache.flink.metrics.groups.SinkCommitterMetricGroup;
import org.apache.flink.metrics.groups.UnregisteredMetricsGroup;

/** A subtask's committables. Each is in every snapshot until its checkpoint is complete and it has been committed. */
final class Commits extends SinkContext implements CommitterInitContext {
  private static final String STATE = "committables";
  /** As Flink's sink.committer.retries is by default. */
  private static final int MOST_RETRIES = 10;
  private static final long MILLIS_BEFORE_RETRY = 100;

  private final SimpleVersionedSerializer<Object> serializer;
  private final Committer<Object> committer;
  private final List<Object> fresh = new ArrayList<>();
  private final NavigableMap<Long, List<Object>> byCheckpoint = new TreeMap<>();

  private static final class Request implements Committer.CommitRequest<Object> {
    private final boolean mayBeRepeat;
    private Object committable;
    private int retries;
    private boolean wantsRetry;

    Request(Object committable, boolean mayBeRepeat) {
      this.committable = committable;
      this.mayBeRepeat = mayBeRepeat;
    }

    @Override
    public Object getCommittable() {
      return committable;
    }

    @Override
    public int getNumberOfRetries() {
      return retries;
    }

    /** Flink only logs it, and the rows are lost. A repeat may fail just because the first commit has succeeded. */
    @Override
    public void signalFailedWithKnownReason(Throwable reason) {
      if (!mayBeRepeat) {
        throw new Failure(Failure.DATA, "its output cannot be committed: " + Failure.of(reason, null).getMessage(), "");
      }
      System.err.println("a restored commit was refused, which is harmless only if it had been made: " + reason);
    }

    @Override
    public void signalFailedWithUnknownReason(Throwable reason) {
      throw Failure.ofConnector(reason);
    }

    @Override
    public void retryLater() {
      wantsRetry = true;
    }

    @Override
    public void updateAndRetryLater(Object updated) {
      committable = updated;
      retryLater();
    }

    @Override
    public void signalAlreadyCommitted() {}
  }

  Commits(Opening opening, SupportsCommitter<Object> sink) throws Exception {
    super(opening);
    serializer = sink.getCommittableSerializer();
    committer = sink.createCommitter(this);
    commit(SavedState.decode(opening.state.share(STATE), serializer), true);
  }

  void add(Collection<Object> committables) {
    fresh.addAll(committables);
  }

  void snapshot(long checkpoint, SavedState.Snapshot snapshot) throws IOException {
    byCheckpoint.put(checkpoint, new ArrayList<>(fresh));
    fresh.clear();
    for (List<Object> committables : byCheckpoint.values()) {
      snapshot.add(STATE, serializer, committables);
    }
  }

  void commitThrough(long checkpoint) throws Exception {
    while (!byCheckpoint.isEmpty() && byCheckpoint.firstKey() <= checkpoint) {
      commit(byCheckpoint.pollFirstEntry().getValue(), false);
    }
  }

  private void commit(List<Object> committables, boolean mayBeRepeats) throws Exception {
    List<Request> left =
        committables.stream().map(each -> new Request(each, mayBeRepeats)).collect(Collectors.toList());
    for (int retries = 0; !left.isEmpty(); retries++) {
      if (retries > MOST_RETRIES) {
        throw new IOException(left.size() + " commits have still not been made after " + MOST_RETRIES + " retries");
      }
      Thread.sleep(retries * MILLIS_BEFORE_RETRY);
      for (Request request : left) {
        request.retries = retries;
        request.wantsRetry = false;
      }
      opening.progress.step();
      committer.commit(new ArrayList<>(left));
      left.removeIf(request -> !request.wantsRetry);
    }
  }

  void close() throws Exception {
    committer.close();
  }

  /** Flink has no unregistered group of this kind. */
  @Override
  public SinkCommitterMetricGroup metricGroup() {
    OperatorMetricGroup group = UnregisteredMetricsGroup.createOperatorMetricGroup();
    Class<?>[] kind = {SinkCommitterMetricGroup.class};
    return (SinkCommitterMetricGroup) Proxy.newProxyInstance(
        Commits.class.getClassLoader(), kind, (proxy, method, arguments) -> {
          if (method.getDeclaringClass() != SinkCommitterMetricGroup.class) {
            return method.invoke(group, arguments);
          }
          return method.getReturnType() == Counter.class ? new SimpleCounter() : null;
        });
  }
}
