package millrace.helper;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.flink.table.functions.UserDefinedFunction;

/**
 * A call of an AsyncScalarFunction. Several rows of a batch are under way at once, and the results keep their order. As
 * in Flink, `eval` is called from one thread, retries included.
 */
final class AsyncCall extends OpenCall {
  private static final long LONGEST_WAIT_MILLIS = 10;

  private final Invoker eval;
  private final long concurrency;
  private final long timeoutNanos;
  private final long retries;
  private final long retryDelayNanos;
  private final Semaphore completions = new Semaphore(0);

  private final class Row {
    final Object[] arguments;
    final long began = System.nanoTime();
    CompletableFuture<Object> result; // Null while it waits for a retry.
    long failures;
    long retryAt = began;

    Row(Object[] arguments) {
      this.arguments = arguments;
    }

    boolean hasResult() {
      return result != null && result.isDone() && !result.isCompletedExceptionally();
    }

    void advance(long now) {
      if (result != null && result.isCompletedExceptionally()) {
        Throwable thrown = result.handle((value, failure) -> failure).join();
        if (++failures > retries) {
          throw Failure.of(
              thrown instanceof CompletionException && thrown.getCause() != null ? thrown.getCause() : thrown,
              arguments);
        }
        result = null;
        retryAt = now + retryDelayNanos;
      }
      if (!hasResult() && timeoutNanos > 0 && now - began > timeoutNanos) {
        throw Failure.of(new TimeoutException("no result within table.exec.async-scalar.timeout"), arguments);
      }
      if (result == null && now - retryAt >= 0) {
        start();
      }
    }

    void start() {
      result = new CompletableFuture<>();
      result.whenComplete((value, failure) -> completions.release());
      progress.step();
      try {
        eval.call(function, result, arguments);
      } catch (Throwable thrown) {
        result.completeExceptionally(thrown);
      }
    }
  }

  AsyncCall(Signature signature, UserDefinedFunction function, Progress progress, Setup setup) {
    super(signature, function, progress);
    eval = invokerOf("eval", CompletableFuture.class, false);
    concurrency = setup.number("async-concurrency");
    timeoutNanos = TimeUnit.MILLISECONDS.toNanos(setup.number("async-timeout"));
    retries = setup.number("async-retries");
    retryDelayNanos = TimeUnit.MILLISECONDS.toNanos(setup.number("async-retry-delay"));
  }

  @Override
  public void answer(WireIn request, WireOut reply) throws InterruptedException {
    int rows = request.count();
    ColumnReader[] columns = readColumns(request);
    Deque<Row> underWay = new ArrayDeque<>();
    int started = 0;
    while (started < rows || !underWay.isEmpty()) {
      while (started < rows && underWay.size() < concurrency) {
        underWay.add(new Row(argumentsOf(columns, started++)));
        underWay.getLast().start();
      }
      completions.drainPermits();
      if (!underWay.getFirst().hasResult()) {
        underWay.forEach(row -> row.advance(System.nanoTime()));
        progress.step();
        completions.tryAcquire(underWay.getFirst().hasResult() ? 0 : LONGEST_WAIT_MILLIS, TimeUnit.MILLISECONDS);
      }
      while (!underWay.isEmpty() && underWay.getFirst().hasResult()) {
        output.write(underWay.removeFirst().result.join(), results);
      }
    }
    results.moveTo(reply);
  }
}
