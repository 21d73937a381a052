package millrace.helper;

import org.apache.flink.table.functions.UserDefinedFunction;

/** A call of a ScalarFunction. */
final class ScalarCall extends OpenCall {
  private final Invoker eval;

  ScalarCall(Signature signature, UserDefinedFunction function, Progress progress) {
    super(signature, function, progress);
    eval = invokerOf("eval", null, true);
  }

  @Override
  public void answer(WireIn request, WireOut reply) {
    int rows = request.count();
    ColumnReader[] columns = readColumns(request);
    for (int row = 0; row < rows; row++) {
      progress.step();
      Object[] arguments = argumentsOf(columns, row);
      try {
        output.write(eval.call(function, null, arguments), results);
      } catch (Throwable thrown) {
        throw Failure.of(thrown, arguments);
      }
    }
    results.moveTo(reply);
  }
}
