package org.apache.flink.streaming.api.datastream;

/** Stands in for Flink's class of this name. It holds a Source or a SourceFunction. */
public class DataStreamSource<T> extends SingleOutputStreamOperator<T> {
  private final Object origin;

  public DataStreamSource(Object origin) {
    this.origin = origin;
  }

  public Object origin() {
    return origin;
  }

  @Override
  public DataStreamSource<T> setParallelism(int subtasks) {
    super.setParallelism(subtasks);
    return this;
  }
}
