package millrace.helper;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.commons.lang3.ClassUtils;
import org.codehaus.commons.compiler.CompileException;
import org.codehaus.janino.SimpleCompiler;

/** Compiles calls with Janino, as Flink does, so that the same overload is chosen and varargs are packed alike. */
final class Invokers {
  private static final Map<List<Object>, Invoker> COMPILED = new ConcurrentHashMap<>();

  private Invokers() {}

  /** `first` is null for a method that takes only the arguments. */
  static Invoker of(Class<?> function, String method, Class<?> first, List<Class<?>> parameters, boolean returns,
                    ClassLoader loader) {
    List<String> arguments = new ArrayList<>();
    if (first != null) {
      arguments.add(cast(first, "first"));
    }
    for (int i = 0; i < parameters.size(); i++) {
      arguments.add(cast(parameters.get(i), "arguments[" + i + "]"));
    }
    String call = cast(function, "function") + "." + method + "(" + String.join(", ", arguments) + ");";
    String body = returns ? "return " + call : call + " return null;";
    return COMPILED.computeIfAbsent(List.of(loader, body), key -> compile(body, function, loader));
  }

  private static String cast(Class<?> type, String value) {
    String boxed = "((" + ClassUtils.primitiveToWrapper(type).getCanonicalName() + ") " + value + ")";
    return type.isPrimitive() ? boxed + "." + type.getName() + "Value()" : boxed;
  }

  private static Invoker compile(String body, Class<?> function, ClassLoader loader) {
    SimpleCompiler compiler = new SimpleCompiler();
    compiler.setParentClassLoader(loader);
    // A class without a package can be named only by another such class.
    String source = "public final class MillraceInvoker implements millrace.helper.Invoker {"
        + " public Object call(Object function, Object first, Object[] arguments) throws Throwable { " + body + " } }";
    try {
      compiler.cook(source);
      return (Invoker) compiler.getClassLoader().loadClass("MillraceInvoker").getConstructor().newInstance();
    } catch (CompileException | ReflectiveOperationException mismatch) {
      throw new Failure(Failure.QUERY,
                        function.getName() + " has no public method for its types: " + mismatch.getMessage(), "");
    }
  }
}
