package millrace.helper;

import java.io.File;
import java.util.Map;
import java.util.Set;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.common.externalresource.ExternalResourceInfo;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.table.functions.FunctionContext;

/** What a function is given in `open`. */
final class TaskContext extends FunctionContext {
  private final TaskInfo task;
  private final MetricGroup metrics;
  private final Map<String, String> parameters;

  TaskContext(Setup setup, ClassLoader loader, TaskInfo task, MetricGroup metrics) {
    super(null, loader, null);
    this.task = task;
    this.metrics = metrics;
    this.parameters = parse(setup.text("job-parameters"));
  }

  private static Map<String, String> parse(String text) {
    try {
      return text.isEmpty() ? Map.of()
                            : Configuration.fromMap(Map.of(PipelineOptions.GLOBAL_JOB_PARAMETERS.key(), text))
                                  .get(PipelineOptions.GLOBAL_JOB_PARAMETERS);
    } catch (IllegalArgumentException malformed) {
      // Flink's message quotes the value, which may hold a secret.
      throw new Failure(Failure.QUERY, "'pipeline.global-job-parameters' is malformed",
                        "write it as key:value,key:value");
    }
  }

  @Override
  public TaskInfo getTaskInfo() {
    return task;
  }

  @Override
  public MetricGroup getMetricGroup() {
    return metrics;
  }

  @Override
  public String getJobParameter(String key, String defaultValue) {
    return parameters.getOrDefault(key, defaultValue);
  }

  @Override
  public File getCachedFile(String name) {
    throw new Failure(Failure.UNSUPPORTED, "cached files are not supported",
                      "put '" + name + "' in the function's jar");
  }

  @Override
  public Set<ExternalResourceInfo> getExternalResourceInfos(String resourceName) {
    return Set.of();
  }
}
