package millrace.helper;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.common.TaskInfoImpl;

/** The settings and the jars that the engine has laid out in the helper's folder. */
final class Setup {
  final Path folder;
  /** The names that users know the jars by, in the order of the class path. */
  final Map<Path, String> jars = new LinkedHashMap<>();

  private final Map<String, String> values = new HashMap<>();

  Setup(Path folder) throws IOException {
    this.folder = folder;
    WireIn in = new WireIn(Files.readAllBytes(folder.resolve("setup")));
    for (int count = in.count(); count > 0; count--) {
      values.put(in.text(), in.text());
    }
    for (int count = in.count(); count > 0; count--) {
      jars.put(folder.resolve(in.text()), in.text());
    }
  }

  TaskInfo taskInfo(int subtask, int parallelism) {
    int attemptFromZero = (int) number("attempt") - 1;
    return new TaskInfoImpl(text("job-name"), parallelism, subtask, parallelism, attemptFromZero);
  }

  String text(String key) {
    return values.get(key);
  }

  long number(String key) {
    return Long.parseLong(values.get(key));
  }
}
