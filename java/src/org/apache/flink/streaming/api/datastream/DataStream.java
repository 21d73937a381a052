package org.apache.flink.streaming.api.datastream;

/** Stands in for Flink's class, which the interfaces of its Table API name. Millrace has no DataStream API. */
public class DataStream<T> {
  protected DataStream() {}
}
