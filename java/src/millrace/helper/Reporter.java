package millrace.helper;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Tells the engine each second that the process is alive, what the metrics are, and which call is stuck. */
final class Reporter {
  private static final long INTERVAL_MILLIS = 1000;

  private final PrintStream out =
      new PrintStream(new FileOutputStream(FileDescriptor.out), true, StandardCharsets.UTF_8);
  private final Map<Channel, Long> stepsSeen = new HashMap<>();
  private final Map<Channel, Long> stalledMillis = new HashMap<>();
  private final long timeoutMillis;

  private Reporter(long timeoutMillis) {
    this.timeoutMillis = timeoutMillis;
  }

  static void start(List<Channel> channels, long timeoutMillis) {
    Thread thread = new Thread(() -> new Reporter(timeoutMillis).run(channels), "reporter");
    thread.setDaemon(true);
    thread.start();
  }

  private void run(List<Channel> channels) {
    try {
      for (;; Thread.sleep(INTERVAL_MILLIS)) {
        report(List.of("alive"));
        for (Channel channel : channels) {
          reportIfStuck(channel);
          channel.metrics().read(
              (function, name,
               value) -> report(List.of("metric", channel.getName(), function, name, value.toString())));
        }
      }
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
    }
  }

  private void reportIfStuck(Channel channel) {
    Thread worker = channel.progress().worker();
    Long steps = channel.progress().steps();
    boolean hasMoved = !steps.equals(stepsSeen.put(channel, steps));
    long stalled = hasMoved || worker == null ? 0 : stalledMillis.get(channel) + INTERVAL_MILLIS;
    stalledMillis.put(channel, stalled);
    if (timeoutMillis > 0 && stalled >= timeoutMillis) {
      List<String> parts = Failure.userFrames(worker.getStackTrace());
      parts.replaceAll(frame -> "  " + frame);
      parts.addAll(0, List.of("stuck", "a call in Java has not returned for " + stalled / 1000 + " s"));
      report(parts);
    }
  }

  private void report(List<String> parts) {
    StringBuilder line = new StringBuilder();
    parts.forEach(
        part -> line.append(line.length() > 0 ? "\t" : "").append(part.replace('\t', ' ').replace('\n', ' ')));
    out.print(line.append('\n'));
  }
}
