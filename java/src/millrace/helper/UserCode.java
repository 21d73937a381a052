package millrace.helper;

import java.io.IOException;
import java.net.URL;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.zip.ZipFile;
import org.apache.flink.util.InstantiationUtil;

/** The class loaders of users' jars. Safe from any thread. */
final class UserCode {
  private final Setup setup;
  private final Map<List<Path>, ClassLoader> loaders = new HashMap<>();

  UserCode(Setup setup) {
    this.setup = setup;
  }

  /** A function's own jars come before the others, so that two functions may use two versions of one class. */
  synchronized ClassLoader loaderFor(List<String> ownDigests) throws IOException {
    Set<Path> order = new LinkedHashSet<>();
    ownDigests.forEach(digest -> order.add(setup.folder.resolve("code/" + digest + ".jar")));
    order.addAll(setup.jars.keySet());
    List<Path> jars = new ArrayList<>(order);
    if (!loaders.containsKey(jars)) {
      URL[] urls = new URL[jars.size()];
      for (int i = 0; i < urls.length; i++) {
        checkIsJar(jars.get(i));
        urls[i] = jars.get(i).toUri().toURL();
      }
      loaders.put(jars, new JarsFirstLoader(urls));
    }
    return loaders.get(jars);
  }

  Class<?> find(String className, ClassLoader loader) {
    try {
      return Class.forName(className, true, loader);
    } catch (ClassNotFoundException missing) {
      String known = setup.jars.isEmpty() ? "" : "; the session has " + String.join(", ", setup.jars.values());
      throw new Failure(Failure.QUERY, "no jar has the class " + className,
                        "add its jar with ADD JAR or USING JAR" + known);
    } catch (UnsupportedClassVersionError tooNew) {
      throw new Failure(Failure.QUERY, tooNew.getMessage(),
                        "point JAVA_HOME at a later Java, or compile it for this one");
    }
  }

  <T> T deserialize(String base64, ClassLoader loader) {
    try {
      return InstantiationUtil.deserializeObject(Base64.getDecoder().decode(base64), loader);
    } catch (IOException | ClassNotFoundException unreadable) {
      throw Failure.of(unreadable, null);
    }
  }

  /** A class loader would pass over a damaged jar in silence. */
  private void checkIsJar(Path jar) {
    try {
      new ZipFile(jar.toFile()).close();
    } catch (IOException damaged) {
      throw new Failure(Failure.QUERY, setup.jars.get(jar) + " is not a whole jar: " + damaged.getMessage(), "");
    }
  }
}
