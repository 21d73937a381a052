package millrace.helper;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Set;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.StatementSet;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableException;
import org.apache.flink.table.api.bridge.java.StreamStatementSet;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.api.internal.TableEnvironmentImpl;

/** Makes a program's table environments. ProgramLoader sends it the calls of Flink's methods of the same signatures. */
public final class Environments {
  /**
   * What SqlEnvironment may leave to Flink's code. All else that it inherits would change only the stand-in catalog.
   */
  private static final Set<String> INHERITED =
      Set.of("createStatementSet", "equals", "fromValues", "getConfig", "hashCode", "toString");

  private Environments() {}

  public static TableEnvironment create(Configuration settings) {
    return create(EnvironmentSettings.newInstance().withConfiguration(settings).build());
  }

  public static TableEnvironment create(EnvironmentSettings settings) {
    return create(StreamExecutionEnvironment.getExecutionEnvironment(), settings);
  }

  public static StreamTableEnvironment create(StreamExecutionEnvironment streams) {
    return create(streams, EnvironmentSettings.newInstance().build());
  }

  public static StreamTableEnvironment create(StreamExecutionEnvironment streams, EnvironmentSettings settings) {
    return facadeOf(SqlEnvironment.make(streams.getConfiguration(), settings), StreamTableEnvironment.class);
  }

  static String refusalOf(String what) {
    return "Millrace runs SQL and the Table API, and has no " + what + ": see \"Programs\" in docs/java.md";
  }

  /** The interfaces of a stream environment add the DataStream API, which the target lacks. */
  private static <T> T facadeOf(Object target, Class<T> kind) {
    return kind.cast(
        Proxy.newProxyInstance(kind.getClassLoader(), new Class<?>[] {kind}, (facade, method, arguments) -> {
          try {
            Object result = counterpartOf(method, target).invoke(target, arguments);
            if (result == target) {
              return facade;
            }
            return result instanceof StatementSet ? facadeOf(result, StreamStatementSet.class) : result;
          } catch (InvocationTargetException thrown) {
            throw thrown.getCause();
          }
        }));
  }

  private static Method counterpartOf(Method method, Object target) {
    String refusal = refusalOf(method.getDeclaringClass().getSimpleName() + "." + method.getName() + " of this form");
    try {
      Method found = target.getClass().getMethod(method.getName(), method.getParameterTypes());
      if (found.getDeclaringClass() == TableEnvironmentImpl.class && !INHERITED.contains(method.getName())) {
        throw new TableException(refusal);
      }
      found.setAccessible(true);
      return found;
    } catch (NoSuchMethodException absent) {
      throw new TableException(refusal);
    }
  }
}
