package millrace.helper;

import java.util.Arrays;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.catalog.DataTypeFactories;
import org.apache.flink.table.catalog.DataTypeFactory;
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

  Definition(Class<?> functionClass, ClassLoader loader) {
    this.loader = loader;
    if (!UserDefinedFunction.class.isAssignableFrom(functionClass)) {
      throw new Failure(Failure.QUERY, functionClass.getName() + " is not one of Flink's user-defined functions",
          "extend ScalarFunction, TableFunction, AggregateFunction or AsyncScalarFunction");
    }
    try {
      function = UserDefinedFunctionHelper.instantiateFunction(functionClass);
      kind = kindOf(function);
      types = DataTypeFactories.create(loader);
      inference = function.getTypeInference(types);
    } catch (ValidationException invalid) {
      throw Failure.ofValidation(invalid);
    }
  }

  private static int kindOf(UserDefinedFunction function) {
    switch (function.getKind()) {
      case SCALAR:
      case ASYNC_SCALAR:
        return SCALAR;
      case TABLE:
        return TABLE;
      case AGGREGATE:
        return AGGREGATE;
      default:
        throw new Failure(Failure.UNSUPPORTED, "a function of the kind " + function.getKind() + " is not supported",
            "scalar, asynchronous scalar, table and aggregate functions are");
    }
  }

  boolean hasMethod(String name) {
    return Arrays.stream(function.getClass().getMethods()).anyMatch(method -> method.getName().equals(name));
  }
}
