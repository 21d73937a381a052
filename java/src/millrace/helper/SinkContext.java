package millrace.helper;

import java.util.OptionalLong;
import org.apache.flink.api.common.JobInfo;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.connector.sink2.InitContext;

/** What a sink's writer and its committer are both told when they are made. */
abstract class SinkContext implements InitContext {
  final Opening opening;

  SinkContext(Opening opening) {
    this.opening = opening;
  }

  @Override
  public OptionalLong getRestoredCheckpointId() {
    return opening.state.checkpoint();
  }

  @Override
  public JobInfo getJobInfo() {
    return opening.job();
  }

  @Override
  public TaskInfo getTaskInfo() {
    return opening.task;
  }
}
