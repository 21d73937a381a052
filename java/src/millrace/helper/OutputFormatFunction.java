package millrace.helper;

import java.io.Flushable;
import java.io.IOException;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.io.OutputFormat;
import org.apache.flink.api.common.io.RichOutputFormat;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.functions.sink.legacy.RichSinkFunction;
import org.apache.flink.table.data.RowData;

/**
 * An OutputFormat as a sink function. It is closed at the end of its input, so that a failure to write fails the job.
 */
final class OutputFormatFunction extends RichSinkFunction<RowData> implements CheckpointedFunction {
  private static final long serialVersionUID = 1;

  private final OutputFormat<RowData> format;
  private boolean isOpen;

  OutputFormatFunction(OutputFormat<RowData> format) {
    this.format = format;
  }

  @Override
  public void open(OpenContext context) throws IOException {
    if (format instanceof RichOutputFormat) {
      ((RichOutputFormat<?>) format).setRuntimeContext(getRuntimeContext());
    }
    format.configure(new Configuration());
    TaskInfo task = getRuntimeContext().getTaskInfo();
    format.open(new OutputFormat.InitializationContext() {
      @Override
      public int getNumTasks() {
        return task.getNumberOfParallelSubtasks();
      }

      @Override
      public int getTaskNumber() {
        return task.getIndexOfThisSubtask();
      }

      @Override
      public int getAttemptNumber() {
        return task.getAttemptNumber();
      }
    });
    isOpen = true;
  }

  @Override
  public void invoke(RowData row, Context context) throws IOException {
    format.writeRecord(row);
  }

  @Override
  public void snapshotState(FunctionSnapshotContext context) throws IOException {
    if (isOpen && format instanceof Flushable) {
      ((Flushable) format).flush();
    }
  }

  @Override
  public void initializeState(FunctionInitializationContext context) {}

  @Override
  public void finish() throws IOException {
    close();
  }

  @Override
  public void close() throws IOException {
    if (isOpen) {
      isOpen = false;
      format.close();
    }
  }
}
