package millrace.helper;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.operators.MailboxExecutor;
import org.apache.flink.api.common.operators.ProcessingTimeService;
import org.apache.flink.util.FlinkRuntimeException;
import org.apache.flink.util.function.ThrowingRunnable;

/** Work that other threads and timers leave for a part's own thread, which does it within the engine's calls. */
final class Mailbox implements MailboxExecutor, ProcessingTimeService {
  /** It starts its one thread when it is first used. */
  final ScheduledThreadPoolExecutor background = new ScheduledThreadPoolExecutor(1);
  private final BlockingQueue<ThrowingRunnable<? extends Exception>> mails = new LinkedBlockingQueue<>();

  void post(ThrowingRunnable<? extends Exception> mail) {
    mails.add(mail);
  }

  /** Mail that is posted meanwhile waits for the next time. */
  void drain() throws Exception {
    for (int count = mails.size(); count > 0 && !mails.isEmpty(); count--) {
      mails.remove().run();
    }
  }

  void close() {
    background.shutdownNow();
  }

  @Override
  public void execute(MailOptions options, ThrowingRunnable<? extends Exception> mail, String format,
                      Object... details) {
    post(mail);
  }

  @Override
  public void yield() throws InterruptedException {
    run(mails.take());
  }

  @Override
  public boolean tryYield() {
    ThrowingRunnable<? extends Exception> mail = mails.poll();
    if (mail != null) {
      run(mail);
    }
    return mail != null;
  }

  private static void run(ThrowingRunnable<? extends Exception> mail) {
    try {
      mail.run();
    } catch (Exception thrown) {
      throw new FlinkRuntimeException(thrown);
    }
  }

  @Override
  public boolean shouldInterrupt() {
    return false;
  }

  @Override
  public long getCurrentProcessingTime() {
    return System.currentTimeMillis();
  }

  @Override
  public ScheduledFuture<?> registerTimer(long time, ProcessingTimeCallback callback) {
    return background.schedule(()
                                   -> post(() -> callback.onProcessingTime(time)),
                               time - getCurrentProcessingTime() + 1, TimeUnit.MILLISECONDS);
  }
}
