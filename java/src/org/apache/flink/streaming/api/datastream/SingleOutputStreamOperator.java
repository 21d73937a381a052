package org.apache.flink.streaming.api.datastream;

import org.apache.flink.api.common.typeinfo.TypeInformation;

/** Stands in for Flink's class of this name. */
public class SingleOutputStreamOperator<T> extends DataStream<T> {
  private int parallelism = super.getParallelism();

  @Override
  public int getParallelism() {
    return parallelism;
  }

  public SingleOutputStreamOperator<T> setParallelism(int subtasks) {
    parallelism = subtasks;
    return this;
  }

  public SingleOutputStreamOperator<T> name(String name) {
    return this;
  }

  public SingleOutputStreamOperator<T> uid(String uid) {
    return this;
  }

  public SingleOutputStreamOperator<T> setDescription(String description) {
    return this;
  }

  public SingleOutputStreamOperator<T> returns(TypeInformation<T> type) {
    return this;
  }
}
