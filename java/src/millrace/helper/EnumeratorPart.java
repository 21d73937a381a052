package millrace.helper;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import org.apache.flink.api.connector.source.ReaderInfo;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceEvent;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.connector.source.SplitsAssignment;
import org.apache.flink.core.io.SimpleVersionedSerialization;
import org.apache.flink.metrics.groups.SplitEnumeratorMetricGroup;
import org.apache.flink.metrics.groups.UnregisteredMetricsGroup;
import org.apache.flink.table.data.RowData;
import org.apache.flink.util.InstantiationUtil;

/**
 * A source's enumerator. It acts only within the engine's calls, whose replies carry what it sends. So each split is in
 * its snapshot, or has been sent before the readers are told to take theirs.
 */
final class EnumeratorPart extends Part implements SplitEnumeratorContext<SourceSplit> {
  private static final String STATE = "enumerator";

  private final Source<RowData, SourceSplit, Object> source;
  private final Mailbox mailbox = new Mailbox();
  private final Map<Integer, ReaderInfo> readers = new ConcurrentSkipListMap<>();
  private final WireOut outbox = new WireOut();
  private final SplitEnumerator<SourceSplit, Object> enumerator;
  private final AtomicInteger callsUnderWay = new AtomicInteger();

  EnumeratorPart(Opening opening, Source<RowData, SourceSplit, Object> source) throws Exception {
    super(opening);
    this.source = source;
    List<Object> saved = SavedState.decode(opening.state.union(STATE), source.getEnumeratorCheckpointSerializer());
    enumerator = saved.isEmpty() ? source.createEnumerator(this) : source.restoreEnumerator(this, saved.get(0));
    enumerator.start();
  }

  @Override
  void take(Step step, WireIn request, WireOut reply) throws Exception {
    int result = reply.beginSection();
    if (step == Step.MESSAGE) {
      receive(request.count(), request.sized());
    } else if (step == Step.TICK) {
      boolean isBusy = callsUnderWay.get() > 0;
      mailbox.drain();
      reply.flag(isBusy || callsUnderWay.get() > 0);
    } else {
      long checkpoint = request.varint();
      // It is filed after the readers' subtasks.
      SavedState.Snapshot snapshot = new SavedState.Snapshot(currentParallelism(), currentParallelism(), checkpoint);
      snapshot.add(STATE, source.getEnumeratorCheckpointSerializer(),
                   Collections.singletonList(enumerator.snapshotState(checkpoint)));
      snapshot.writeTo(reply);
    }
    reply.endSection(result);
    synchronized (outbox) {
      reply.raw(outbox.array(), outbox.size());
      outbox.clear();
    }
  }

  private void receive(int subtask, byte[] message) throws Exception {
    byte[] content = SourceMessage.contentOf(message);
    switch (SourceMessage.kindOf(message)) {
      case REGISTER:
        readers.put(subtask, new ReaderInfo(subtask, "localhost"));
        enumerator.addReader(subtask);
        break;
      case REQUEST_SPLIT: enumerator.handleSplitRequest(subtask, null); break;
      case CHECKPOINT_COMPLETE: enumerator.notifyCheckpointComplete(new WireIn(content).varint()); break;
      default: enumerator.handleSourceEvent(subtask, InstantiationUtil.deserializeObject(content, loader()));
    }
  }

  private void send(int subtask, byte[] message) {
    if (!readers.containsKey(subtask)) {
      throw new IllegalArgumentException("the enumerator has written to subtask " + subtask + " before it registered");
    }
    synchronized (outbox) {
      outbox.varint(subtask);
      outbox.sized(message, message.length);
    }
  }

  @Override
  public void close() throws IOException {
    mailbox.close();
    enumerator.close();
  }

  @Override
  public SplitEnumeratorMetricGroup metricGroup() {
    return UnregisteredMetricsGroup.createSplitEnumeratorMetricGroup();
  }

  @Override
  public void sendEventToSourceReader(int subtask, SourceEvent event) {
    try {
      send(subtask, SourceMessage.EVENT.with(InstantiationUtil.serializeObject(event)));
    } catch (IOException unwritable) {
      throw new UncheckedIOException(unwritable);
    }
  }

  @Override
  public int currentParallelism() {
    return opening.task.getNumberOfParallelSubtasks();
  }

  @Override
  public Map<Integer, ReaderInfo> registeredReaders() {
    return Collections.unmodifiableMap(readers);
  }

  @Override
  public void assignSplits(SplitsAssignment<SourceSplit> assignment) {
    for (var ofReader : new TreeMap<>(assignment.assignment()).entrySet()) {
      WireOut splits = new WireOut();
      splits.varint(ofReader.getValue().size());
      for (SourceSplit split : ofReader.getValue()) {
        try {
          byte[] bytes = SimpleVersionedSerialization.writeVersionAndSerialize(source.getSplitSerializer(), split);
          splits.sized(bytes, bytes.length);
        } catch (IOException unwritable) {
          throw new UncheckedIOException(unwritable);
        }
      }
      send(ofReader.getKey(), SourceMessage.SPLITS.with(splits.toArray()));
    }
  }

  @Override
  public void signalNoMoreSplits(int subtask) {
    send(subtask, SourceMessage.NO_MORE_SPLITS.alone());
  }

  private <T> void callInBackground(Callable<T> call, BiConsumer<T, Throwable> handler) {
    try {
      T value = call.call();
      mailbox.post(() -> handler.accept(value, null));
    } catch (Throwable thrown) {
      mailbox.post(() -> handler.accept(null, thrown));
    }
  }

  @Override
  public <T> void callAsync(Callable<T> call, BiConsumer<T, Throwable> handler) {
    callsUnderWay.incrementAndGet();
    mailbox.background.execute(() -> {
      callInBackground(call, handler);
      callsUnderWay.decrementAndGet();
    });
  }

  @Override
  public <T> void callAsync(Callable<T> call, BiConsumer<T, Throwable> handler, long firstDelay, long period) {
    mailbox.background.scheduleAtFixedRate(
        () -> callInBackground(call, handler), firstDelay, period, TimeUnit.MILLISECONDS);
  }

  @Override
  public void runInCoordinatorThread(Runnable work) {
    mailbox.post(work::run);
  }

  @Override
  public void setIsProcessingBacklog(boolean isProcessingBacklog) {}
}
