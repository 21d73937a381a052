package millrace.helper;

import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.net.UnknownHostException;
import java.net.http.HttpTimeoutException;
import java.sql.SQLRecoverableException;
import java.sql.SQLTransientException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeoutException;
import java.util.stream.Collectors;

/** What the engine is told instead of a reply. */
final class Failure extends RuntimeException {
  /** The numbers of the engine's Fault. */
  static final int QUERY = 1;
  static final int UNSUPPORTED = 2;
  static final int DATA = 3;
  static final int TRANSIENT = 5;

  private static final long serialVersionUID = 1;
  private static final int MOST_CAUSES = 8;
  private static final int MOST_FRAMES = 12;
  private static final int LONGEST_VALUE = 200;
  private static final int LONGEST_MESSAGE = 2000;
  /** A restart may get past these, where any other exception would come again with the same row. */
  private static final List<Class<?>> OUTAGES = List.of(
      SocketException.class, SocketTimeoutException.class, UnknownHostException.class, HttpTimeoutException.class,
      TimeoutException.class, SQLTransientException.class, SQLRecoverableException.class);

  private final int fault;
  private final String hint;

  Failure(int fault, String message, String hint) {
    super(message);
    this.fault = fault;
    this.hint = hint;
  }

  /** For what a function has thrown. The input may be null. */
  static Failure of(Throwable thrown, Object[] input) {
    if (thrown instanceof Failure) {
      return (Failure) thrown;
    }
    List<String> lines = new ArrayList<>();
    int fault = DATA;
    String hint = "";
    for (Throwable cause : causesOf(thrown)) {
      lines.add((cause == thrown ? "" : "caused by ") + shorten(cause.toString(), LONGEST_MESSAGE));
      if (cause == thrown && input != null) {
        lines.add("for the input "
                  + Arrays.stream(input).map(Failure::show).collect(Collectors.joining(", ", "(", ")")));
      }
      lines.addAll(userFrames(cause.getStackTrace()));
      if (OUTAGES.stream().anyMatch(outage -> outage.isInstance(cause))) {
        fault = TRANSIENT;
      }
      if (cause instanceof ClassNotFoundException) {
        hint = "add the jar that holds this class; of Flink's own classes, a jar has those of its APIs for tables and "
            + "connectors";
      }
    }
    return new Failure(fault, String.join("\n  ", lines), hint);
  }

  /** Whatever goes wrong between a connector and its system restarts the job, as in Flink. */
  static Failure ofConnector(Throwable thrown) {
    Failure failure = of(thrown, null);
    return thrown instanceof Failure ? failure : new Failure(TRANSIENT, failure.getMessage(), failure.hint);
  }

  /** For a function or a call that Flink's validation refuses. Its causes say why, and its frames do not. */
  static Failure ofValidation(Throwable thrown) {
    String message =
        causesOf(thrown)
            .stream()
            .map(cause
                 -> cause.getClass().getName().startsWith("org.apache.flink.") ? cause.getMessage() : cause.toString())
            .collect(Collectors.joining("\n"));
    return new Failure(QUERY, shorten(message, 2 * LONGEST_MESSAGE).replace("\n", "\n  "), "");
  }

  /** The frames down to the helper's own. */
  static List<String> userFrames(StackTraceElement[] frames) {
    return Arrays.stream(frames)
        .takeWhile(frame -> !frame.getClassName().matches("MillraceInvoker|millrace[.]helper[.].*"))
        .limit(MOST_FRAMES)
        .map(frame -> "at " + frame)
        .collect(Collectors.toList());
  }

  private static List<Throwable> causesOf(Throwable thrown) {
    List<Throwable> causes = new ArrayList<>();
    for (Throwable cause = thrown; cause != null && causes.size() < MOST_CAUSES; cause = cause.getCause()) {
      causes.add(cause);
    }
    return causes;
  }

  private static String show(Object value) {
    if (value instanceof String) {
      return "'" + shorten((String) value, LONGEST_VALUE) + "'";
    }
    String inBrackets = Arrays.deepToString(new Object[] {value});
    return shorten(inBrackets.substring(1, inBrackets.length() - 1), LONGEST_VALUE);
  }

  private static String shorten(String text, int longest) {
    return text.length() <= longest ? text : text.substring(0, longest) + "...";
  }

  boolean isTransient() {
    return fault == TRANSIENT;
  }

  void writeTo(WireOut reply) {
    reply.oneByte(fault);
    reply.text(getMessage());
    reply.text(hint);
  }
}
