package millrace.helper;

import org.apache.flink.streaming.api.functions.sink.legacy.SinkFunction;
import org.apache.flink.table.data.RowData;

/** Drives a SinkFunction. */
final class SinkFunctionDriver implements WriterPart.Writer, SinkFunction.Context {
  private final SinkFunction<RowData> function;
  private final FunctionState state;

  SinkFunctionDriver(Opening opening, SinkFunction<RowData> function) throws Exception {
    this.function = function;
    state = new FunctionState(function, opening);
  }

  @Override
  public void write(RowData row) throws Exception {
    function.invoke(row, this);
  }

  @Override
  public void end() throws Exception {
    function.finish();
  }

  @Override
  public void snapshot(long checkpoint, SavedState.Snapshot snapshot) throws Exception {
    state.snapshot(checkpoint, snapshot);
  }

  @Override
  public void complete(long checkpoint) throws Exception {
    state.complete(checkpoint);
  }

  @Override
  public void close() throws Exception {
    state.close();
  }

  @Override
  public long currentProcessingTime() {
    return System.currentTimeMillis();
  }

  @Override
  public long currentWatermark() {
    return Long.MIN_VALUE;
  }

  @Override
  public Long timestamp() {
    return null;
  }
}
