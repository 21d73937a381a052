package org.apache.flink.streaming.api.datastream;

/** Stands in for Flink's class of this name. It holds a Sink or a SinkFunction. */
public class DataStreamSink<T> {
  private final Object target;
  private int parallelism;

  DataStreamSink(Object target) {
    this.target = target;
  }

  public Object target() {
    return target;
  }

  /** Positive only if the connector has chosen one. */
  public int parallelism() {
    return parallelism;
  }

  public DataStreamSink<T> setParallelism(int subtasks) {
    parallelism = subtasks;
    return this;
  }

  public DataStreamSink<T> name(String name) {
    return this;
  }

  public DataStreamSink<T> uid(String uid) {
    return this;
  }

  public DataStreamSink<T> setDescription(String description) {
    return this;
  }
}
