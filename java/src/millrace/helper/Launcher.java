package millrace.helper;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.jar.Attributes;
import java.util.jar.JarFile;
import org.apache.flink.table.api.TableException;
import org.apache.flink.table.api.ValidationException;

/**
 * Runs a program's `main` for `millrace run` or `submit`, which is its parent and executes its statements. The
 * arguments are the jar, the class or "", and then the program's own.
 */
public final class Launcher {
  private Launcher() {}

  public static void main(String[] arguments) {
    System.getProperties().putIfAbsent("org.slf4j.simpleLogger.log.org.apache", "warn");
    endWithParent();
    try {
      Path jar = Path.of(arguments[0]);
      ClassLoader loader = new ProgramLoader(jar);
      Thread.currentThread().setContextClassLoader(loader);
      Class<?> program = Class.forName(arguments[1].isEmpty() ? mainClassOf(jar) : arguments[1], true, loader);
      Object own = Arrays.copyOfRange(arguments, 2, arguments.length);
      var main = program.getMethod("main", String[].class);
      main.setAccessible(true);
      main.invoke(null, own);
    } catch (InvocationTargetException thrown) {
      fail(thrown.getCause());
    } catch (Exception | LinkageError thrown) {
      fail(thrown);
    }
    System.exit(0);
  }

  private static void endWithParent() {
    var parent = ProcessHandle.current().parent();
    Executors.newSingleThreadScheduledExecutor().scheduleWithFixedDelay(() -> {
      if (!ProcessHandle.current().parent().equals(parent)) {
        System.exit(1);
      }
    }, 1, 1, TimeUnit.SECONDS);
  }

  private static String mainClassOf(Path jar) throws IOException {
    try (JarFile file = new JarFile(jar.toFile())) {
      Attributes main = file.getManifest() == null ? new Attributes() : file.getManifest().getMainAttributes();
      String name = main.getValue(main.getValue("program-class") != null ? "program-class" : "Main-Class");
      if (name == null) {
        throw new TableException("the jar's manifest names no Main-Class: name one with --class");
      }
      return name;
    }
  }

  private static void fail(Throwable thrown) {
    if (Driver.OF_PROCESS.isStopped()) {
      System.exit(1);
    }
    String missing = String.valueOf(thrown.getMessage()).replace('/', '.');
    if (thrown instanceof LinkageError && missing.contains("org.apache.flink.streaming.")) {
      System.err.println("error: " + Environments.refusalOf(missing));
    } else {
      boolean isPlain = thrown instanceof TableException || thrown instanceof ValidationException;
      System.err.println("error: " + (isPlain ? thrown.getMessage() : thrown));
    }
    Arrays.stream(thrown.getStackTrace())
        .filter(frame -> !frame.getClassName().matches("(millrace[.]helper|java|jdk|com[.]sun[.]proxy)[.].*"))
        .forEach(frame -> System.err.println("  at " + frame));
    for (Throwable cause = thrown.getCause(); cause != null; cause = cause.getCause()) {
      System.err.println("  caused by " + cause);
    }
    System.exit(1);
  }
}
