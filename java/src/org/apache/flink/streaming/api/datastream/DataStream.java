package org.apache.flink.streaming.api.datastream;

import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.streaming.api.functions.sink.legacy.SinkFunction;

/**
 * Stands in for Flink's class of this name. Many connectors use a stream only to attach their one source or sink, and
 * this package lets them. A call of any other method fails to link, which Providers explains.
 */
public class DataStream<T> {
  private DataStreamSink<T> sink;

  public int getParallelism() {
    return ExecutionConfig.PARALLELISM_DEFAULT;
  }

  public DataStreamSink<T> sinkTo(Sink<T> target) {
    return attach(target);
  }

  public DataStreamSink<T> addSink(SinkFunction<T> target) {
    return attach(target);
  }

  private DataStreamSink<T> attach(Object target) {
    if (sink != null) {
      throw new LinkageError("a second org.apache.flink.streaming.api.datastream.DataStreamSink");
    }
    sink = new DataStreamSink<>(target);
    return sink;
  }
}
