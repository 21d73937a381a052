package millrace.helper;

import java.util.Arrays;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.catalog.DataTypeFactories;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.functions.TableFunction;
import org.apache.flink.table.functions.UserDefinedFunction;
import org.apache.flink.table.functions.UserDefinedFunctionHelper;
import org.apache.flink.table.types.inference.TypeInference;

/** A function's class, with the one instance that all the calls of a channel share. */
final class Definition {
  /** The numbers of the engine's FunctionKind. */
  static final int SCALAR = 0;
  static final int TABLE = 1;
  static final int AGGREGATE = 2;

  final ClassLoader loader;
  final UserDefinedFunction function;
  final int kind;
  final DataTypeFactory types;
  final TypeInference inference;

  /** The symbol is a class's name. A program that has made the instance adds a colon, and the instance in Base64. */
  Definition(String symbol, UserCode code, ClassLoader loader) {
    this.loader = loader;
    String[] parts = symbol.split(":", 2);
    Class<?> functionClass = code.find(parts[0], loader);
    if (!UserDefinedFunction.class.isAssignableFrom(functionClass)) {
      throw new Failure(Failure.QUERY, functionClass.getName() + " is not one of Flink's user-defined functions",
                        "extend ScalarFunction, TableFunction, AggregateFunction or AsyncScalarFunction");
    }
    try {
      function = parts.length == 1 ? UserDefinedFunctionHelper.instantiateFunction(functionClass)
                                   : code.deserialize(parts[1], loader);
      kind = kindOf(function);
      if (kind == TABLE && overridesFinish(functionClass)) {
        throw new Failure(
            Failure.UNSUPPORTED, "a table function with a finish() is not supported",
            "rows that it holds back are in no checkpoint, so collect them in eval; release resources in close");
      }
      types = DataTypeFactories.create(loader);
      inference = function.getTypeInference(types);
    } catch (ValidationException invalid) {
      throw Failure.ofValidation(invalid);
    }
  }

  private static int kindOf(UserDefinedFunction function) {
    switch (function.getKind()) {
      case SCALAR:
      case ASYNC_SCALAR: return SCALAR;
      case TABLE: return TABLE;
      case AGGREGATE: return AGGREGATE;
      default:
        throw new Failure(Failure.UNSUPPORTED, "a function of the kind " + function.getKind() + " is not supported",
                          "scalar, asynchronous scalar, table and aggregate functions are");
    }
  }

  private static boolean overridesFinish(Class<?> functionClass) {
    return Arrays.stream(functionClass.getMethods())
        .anyMatch(method
                  -> method.getName().equals("finish") && method.getParameterCount() == 0
                      && method.getDeclaringClass() != TableFunction.class);
  }

  boolean hasMethod(String name) {
    return Arrays.stream(function.getClass().getMethods()).anyMatch(method -> method.getName().equals(name));
  }
}
