package org.apache.flink.table.catalog;

import org.apache.flink.configuration.Configuration;

/** Flink's factory of data types is private to this package, and otherwise comes only with a catalog manager. */
public final class DataTypeFactories {
  private DataTypeFactories() {}

  public static DataTypeFactory create(ClassLoader loader) {
    return new DataTypeFactoryImpl(loader, new Configuration(), null);
  }
}
