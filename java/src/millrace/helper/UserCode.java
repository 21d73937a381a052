package millrace.helper;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import java.util.zip.ZipFile;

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
      throw new Failure(
          Failure.QUERY, "no jar has the class " + className, "add its jar with ADD JAR or USING JAR" + known);
    } catch (UnsupportedClassVersionError tooNew) {
      throw new Failure(
          Failure.QUERY, tooNew.getMessage(), "point JAVA_HOME at a later Java, or compile it for this one");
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

  /** As in Flink, a jar's own version of a library wins, but for the classes that it shares with its host. */
  private static final class JarsFirstLoader extends URLClassLoader {
    static {
      registerAsParallelCapable();
    }

    JarsFirstLoader(URL[] jars) {
      super(jars, UserCode.class.getClassLoader());
    }

    private static boolean isShared(String name) {
      return Stream
          .of("java.", "javax.", "jdk.", "org.w3c.", "org.xml.", "org.apache.flink.", "org.slf4j.",
              "com.esotericsoftware.", "millrace.helper.")
          .anyMatch(name::startsWith);
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
      synchronized (getClassLoadingLock(name)) {
        boolean isOwn =
            findLoadedClass(name) == null && !isShared(name) && findResource(name.replace('.', '/') + ".class") != null;
        return isOwn ? findClass(name) : super.loadClass(name, resolve);
      }
    }
  }
}
