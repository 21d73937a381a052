package millrace.helper;

import org.apache.flink.table.functions.TableFunction;
import org.apache.flink.table.functions.UserDefinedFunction;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.apache.flink.util.Collector;

/** A call of a TableFunction. Each row of its input gives the array of the rows that the function collects. */
final class TableCall extends OpenCall implements Collector<Object> {
  private final Invoker eval;
  private final boolean collectsRows;

  TableCall(Signature signature, UserDefinedFunction function, Progress progress) {
    super(signature, function, progress);
    eval = invokerOf("eval", null, false);
    collectsRows = LogicalTypeChecks.isCompositeType(signature.output.getLogicalType());
  }

  @Override
  @SuppressWarnings("unchecked")
  public void answer(WireIn request, WireOut reply) {
    ((TableFunction<Object>) function).setCollector(this);
    int rows = request.count();
    ColumnReader[] columns = readColumns(request);
    for (int row = 0; row < rows; row++) {
      progress.step();
      Object[] arguments = argumentsOf(columns, row);
      try {
        eval.call(function, null, arguments);
      } catch (Throwable thrown) {
        throw Failure.of(thrown, arguments);
      }
      results.finishValue();
    }
    results.moveTo(reply);
  }

  @Override
  public void collect(Object value) {
    ColumnWriter rows = results.child(0);
    if (!collectsRows) {
      output.write(value, rows.child(0));
      rows.finishValue();
    } else if (value != null) {
      output.write(value, rows);
    }
  }

  @Override
  public void close() {}
}
