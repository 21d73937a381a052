package org.apache.flink.streaming.api.environment;

import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.api.common.JobExecutionResult;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.core.execution.CheckpointingMode;
import org.apache.flink.streaming.api.datastream.DataStreamSource;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;

/**
 * Stands in for Flink's class of this name, with what a program needs to make its StreamTableEnvironment. It only holds
 * settings. A call of any other method fails to link, which the launcher explains.
 */
public class StreamExecutionEnvironment implements AutoCloseable {
  private final Configuration settings;

  public StreamExecutionEnvironment(Configuration settings) {
    this.settings = new Configuration(settings);
  }

  public static StreamExecutionEnvironment getExecutionEnvironment() {
    return getExecutionEnvironment(new Configuration());
  }

  public static StreamExecutionEnvironment getExecutionEnvironment(Configuration settings) {
    return new StreamExecutionEnvironment(settings);
  }

  public static StreamExecutionEnvironment createLocalEnvironmentWithWebUI(Configuration settings) {
    return getExecutionEnvironment(settings);
  }

  public ExecutionConfig getConfig() {
    return new ExecutionConfig(settings);
  }

  public int getParallelism() {
    return settings.get(CoreOptions.DEFAULT_PARALLELISM);
  }

  public ReadableConfig getConfiguration() {
    return settings;
  }

  public void configure(ReadableConfig more) {
    more.toMap().forEach(settings::setString);
  }

  private StreamExecutionEnvironment set(String key, Object value) {
    settings.setString(key, value.toString());
    return this;
  }

  public StreamExecutionEnvironment setParallelism(int parallelism) {
    return set("parallelism.default", parallelism);
  }

  public StreamExecutionEnvironment setMaxParallelism(int parallelism) {
    return set("pipeline.max-parallelism", parallelism);
  }

  public StreamExecutionEnvironment setRuntimeMode(RuntimeExecutionMode mode) {
    return set("execution.runtime-mode", mode.name());
  }

  public StreamExecutionEnvironment setBufferTimeout(long millis) {
    return set("execution.buffer-timeout.interval", millis + " ms");
  }

  public StreamExecutionEnvironment disableOperatorChaining() {
    return set("pipeline.operator-chaining.enabled", false);
  }

  public CheckpointConfig getCheckpointConfig() {
    return new CheckpointConfig(settings);
  }

  public StreamExecutionEnvironment enableCheckpointing(long millis) {
    getCheckpointConfig().setCheckpointInterval(millis);
    return this;
  }

  public StreamExecutionEnvironment enableCheckpointing(long millis, CheckpointingMode mode) {
    getCheckpointConfig().setCheckpointingConsistencyMode(mode);
    return enableCheckpointing(millis);
  }

  public StreamExecutionEnvironment enableCheckpointing(long millis,
                                                        org.apache.flink.streaming.api.CheckpointingMode mode) {
    getCheckpointConfig().setCheckpointingMode(mode);
    return enableCheckpointing(millis);
  }

  /** Only the environment that a connector is given has streams. */
  protected <T> DataStreamSource<T> streamOf(Object origin) {
    throw new LinkageError("org.apache.flink.streaming.api.datastream.DataStreamSource");
  }

  public <T> DataStreamSource<T> fromSource(Source<T, ?, ?> source, WatermarkStrategy<T> watermarks, String name) {
    return streamOf(source);
  }

  public <T> DataStreamSource<T> fromSource(Source<T, ?, ?> source, WatermarkStrategy<T> watermarks, String name,
                                            TypeInformation<T> type) {
    return streamOf(source);
  }

  public <T> DataStreamSource<T> addSource(SourceFunction<T> function) {
    return streamOf(function);
  }

  public <T> DataStreamSource<T> addSource(SourceFunction<T> function, String name) {
    return streamOf(function);
  }

  public <T> DataStreamSource<T> addSource(SourceFunction<T> function, TypeInformation<T> type) {
    return streamOf(function);
  }

  public <T> DataStreamSource<T> addSource(SourceFunction<T> function, String name, TypeInformation<T> type) {
    return streamOf(function);
  }

  /** Many programs end with this call, although each of their INSERTs has started already. It does nothing. */
  public JobExecutionResult execute() {
    return null;
  }

  public JobExecutionResult execute(String jobName) {
    return execute();
  }

  @Override
  public void close() {}
}
