package millrace.helper;

import java.net.URL;
import java.net.URLClassLoader;
import java.util.List;

/** As in Flink, a jar's own version of a library wins, but for the classes that it shares with its host. */
class JarsFirstLoader extends URLClassLoader {
  private static final List<String> SHARED =
      List.of("java.", "javax.", "jdk.", "org.w3c.", "org.xml.", "org.apache.flink.", "org.slf4j.",
              "com.esotericsoftware.", "millrace.helper.");

  static {
    registerAsParallelCapable();
  }

  JarsFirstLoader(URL[] jars) {
    super(jars, JarsFirstLoader.class.getClassLoader());
  }

  @Override
  protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
    synchronized (getClassLoadingLock(name)) {
      boolean isOwn = findLoadedClass(name) == null && SHARED.stream().noneMatch(name::startsWith)
          && findResource(name.replace('.', '/') + ".class") != null;
      return isOwn ? findClass(name) : super.loadClass(name, resolve);
    }
  }
}
