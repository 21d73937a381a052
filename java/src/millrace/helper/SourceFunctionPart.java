package millrace.helper;

import java.util.ArrayDeque;
import java.util.Deque;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;

/**
 * A SourceFunction, which runs on a thread of its own and leaves its rows in a queue. Its state is ahead of the engine
 * by the rows in that queue, so they go with a snapshot, to be sent before its barrier.
 */
final class SourceFunctionPart extends ReaderPart implements SourceFunction.SourceContext<RowData> {
  private static final String ENDED = "ended";
  private static final int MOST_QUEUED = 1024;

  private final SourceFunction<RowData> function;
  private final FunctionState state;
  private final RowDataSerializer serializer;
  private final Object checkpointLock = new Object();
  private final Thread thread = new Thread(this::runFunction, "source");
  /** It is the lock of the members below it. */
  private final Deque<RowData> queue = new ArrayDeque<>();
  private boolean isCheckpointLockWanted;
  private boolean hasReturned;
  private Throwable failure;

  SourceFunctionPart(Opening opening, Scan scan, SourceFunction<RowData> function) throws Exception {
    super(opening, scan);
    this.function = function;
    serializer = new RowDataSerializer(scan.produced);
    state = new FunctionState(function, opening);
    hasReturned = opening.state.isMarked(ENDED);
    if (!hasReturned) {
      thread.start();
    }
  }

  private void runFunction() {
    Throwable thrown = null;
    try {
      function.run(this);
    } catch (Throwable any) {
      thrown = any;
    }
    synchronized (queue) {
      failure = thrown;
      hasReturned = thrown == null;
      queue.notifyAll();
    }
  }

  /** A function waits here with the checkpoint lock, so the queue takes more while a checkpoint wants that. */
  @Override
  public void collect(RowData row) {
    synchronized (checkpointLock) {
      RowData copy = serializer.copy(row);
      synchronized (queue) {
        try {
          while (queue.size() >= MOST_QUEUED && !isCheckpointLockWanted) {
            queue.wait();
          }
        } catch (InterruptedException cancellation) {
          throw new IllegalStateException("the job has ended", cancellation);
        }
        queue.add(copy);
        queue.notifyAll();
      }
    }
  }

  @Override
  boolean poll(int mostRows, long waitMillis) throws InterruptedException {
    synchronized (queue) {
      if (queue.isEmpty() && !hasReturned && failure == null && waitMillis > 0) {
        queue.wait(waitMillis);
      }
      checkFailure();
      while (!queue.isEmpty() && !batch.isFull(mostRows)) {
        emit(queue.remove(), null);
      }
      queue.notifyAll();
      return hasReturned && queue.isEmpty();
    }
  }

  private void checkFailure() {
    if (failure != null) {
      throw Failure.ofConnector(failure);
    }
  }

  private void wantCheckpointLock(boolean isWanted) {
    synchronized (queue) {
      isCheckpointLockWanted = isWanted;
      queue.notifyAll();
    }
  }

  @Override
  void snapshot(long checkpoint, SavedState.Snapshot snapshot) throws Exception {
    wantCheckpointLock(true);
    synchronized (checkpointLock) {
      wantCheckpointLock(false);
      state.snapshot(checkpoint, snapshot);
      drainQueue(snapshot);
    }
  }

  private void drainQueue(SavedState.Snapshot snapshot) {
    synchronized (queue) {
      checkFailure();
      while (!queue.isEmpty()) {
        emit(queue.remove(), null);
      }
      queue.notifyAll();
      if (hasReturned) {
        snapshot.list(ENDED).add(new byte[0]);
      }
    }
  }

  @Override
  void complete(long checkpoint) throws Exception {
    wantCheckpointLock(true);
    synchronized (checkpointLock) {
      wantCheckpointLock(false);
      state.complete(checkpoint);
    }
  }

  @Override
  void receive(byte[] message) {
    throw new IllegalStateException("a source function has no enumerator");
  }

  @Override
  public void collectWithTimestamp(RowData row, long timestamp) {
    collect(row);
  }

  @Override
  public Object getCheckpointLock() {
    return checkpointLock;
  }

  @Override
  public void emitWatermark(Watermark watermark) {}

  @Override
  public void markAsTemporarilyIdle() {}

  /** It is also that of the function's context, which the function may close to no effect. */
  @Override
  public void close() {
    if (Thread.currentThread() == thread) {
      return;
    }
    try {
      function.cancel();
      thread.interrupt();
      thread.join();
      state.close();
    } catch (Exception thrown) {
      throw Failure.ofConnector(thrown);
    }
  }
}
