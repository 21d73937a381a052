package millrace.helper;

import java.util.List;
import java.util.stream.Collectors;
import org.apache.flink.table.functions.UserDefinedFunction;
import org.apache.flink.table.types.DataType;

/** A call that a task has opened. It takes a batch of rows at a time. */
abstract class OpenCall implements Served {
  final Signature signature;
  final UserDefinedFunction function;
  final Progress progress;
  final Conversion output;
  final ColumnWriter results;
  private final Conversion[] parameters;

  OpenCall(Signature signature, UserDefinedFunction function, Progress progress) {
    this.signature = signature;
    this.function = function;
    this.progress = progress;
    ClassLoader loader = signature.definition.loader;
    output = new Conversion(signature.output, loader);
    results = new ColumnWriter(signature.resultType());
    parameters = signature.parameters.stream().map(type -> new Conversion(type, loader)).toArray(Conversion[] ::new);
  }

  @Override
  public ClassLoader loader() {
    return signature.definition.loader;
  }

  final Invoker invokerOf(String method, Class<?> first, boolean returns) {
    List<Class<?>> classes =
        signature.parameters.stream().map(DataType::getConversionClass).collect(Collectors.toList());
    return Invokers.of(function.getClass(), method, first, classes, returns, signature.definition.loader);
  }

  final ColumnReader[] readColumns(WireIn request) {
    ColumnReader[] columns = new ColumnReader[parameters.length];
    for (int i = 0; i < columns.length; i++) {
      columns[i] = new ColumnReader(request, parameters[i].type.getLogicalType());
    }
    return columns;
  }

  final Object[] argumentsOf(ColumnReader[] columns, int row) {
    Object[] arguments = new Object[columns.length];
    for (int i = 0; i < columns.length; i++) {
      arguments[i] = parameters[i].read(columns[i], row);
    }
    return arguments;
  }
}
