package millrace.helper;

import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicLong;

/** How far a channel has come, by which the reporter tells a slow batch from a function that is stuck. */
final class Progress {
  private final AtomicLong steps = new AtomicLong();
  private volatile Thread worker;
  private volatile boolean isStopped;

  void begin() {
    step();
    worker = Thread.currentThread();
  }

  /** Comes before each call of a user's code. It throws once the job has ended. */
  void step() {
    steps.setOpaque(steps.getPlain() + 1);
    if (isStopped) {
      throw new CancellationException();
    }
  }

  void end() {
    worker = null;
  }

  /** Safe from any thread, as are those below. */
  void stop() {
    isStopped = true;
    Thread busy = worker;
    if (busy != null) {
      busy.interrupt();
    }
  }

  long steps() {
    return steps.getOpaque();
  }

  /** Null between requests. */
  Thread worker() {
    return worker;
  }
}
