package millrace.helper;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.Histogram;
import org.apache.flink.metrics.Meter;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.SimpleCounter;
import org.apache.flink.metrics.View;
import org.apache.flink.metrics.groups.UnregisteredMetricsGroup;

/** The metrics that the functions of one channel have registered. As in Flink, another thread reads them. */
final class FunctionMetrics {
  interface Reader {
    void take(String function, String name, Number value);
  }

  private static final int MOST_METRICS = 1000;

  private final Map<List<String>, Supplier<Object>> values = new ConcurrentHashMap<>();
  private final List<View> views = new CopyOnWriteArrayList<>();
  private long readings;

  MetricGroup groupOf(String function) {
    return new Group(function, "");
  }

  /** To be called once a second. */
  void read(Reader reader) {
    if (++readings % View.UPDATE_INTERVAL_SECONDS == 0) {
      views.forEach(View::update);
    }
    values.forEach((key, source) -> {
      Object value = valueOf(source);
      if (value instanceof Number) {
        reader.take(key.get(0), key.get(1), (Number) value);
      }
    });
  }

  /** A gauge may throw when it meets its function in the middle of a change. */
  private static Object valueOf(Supplier<Object> source) {
    try {
      Object value = source.get();
      return value instanceof Boolean ? Integer.valueOf((Boolean) value ? 1 : 0) : value;
    } catch (RuntimeException unreadable) {
      return null;
    }
  }

  private final class Group extends UnregisteredMetricsGroup {
    private final String function;
    private final String prefix;

    Group(String function, String prefix) {
      this.function = function;
      this.prefix = prefix;
    }

    private <M> M add(String name, M metric, Supplier<Object> value) {
      boolean isNew =
          values.size() < MOST_METRICS && values.putIfAbsent(List.of(function, prefix + name), value) == null;
      if (isNew && metric instanceof View) {
        views.add((View) metric);
      }
      return metric;
    }

    @Override
    public Counter counter(String name) {
      return counter(name, new SimpleCounter());
    }

    @Override
    public <C extends Counter> C counter(String name, C counter) {
      return add(name, counter, counter::getCount);
    }

    @Override
    public <T, G extends Gauge<T>> G gauge(String name, G gauge) {
      return add(name, gauge, gauge::getValue);
    }

    @Override
    public <M extends Meter> M meter(String name, M meter) {
      return add(name, meter, meter::getRate);
    }

    @Override
    public <H extends Histogram> H histogram(String name, H histogram) {
      add(name + ".p50", histogram, () -> histogram.getStatistics().getQuantile(0.5));
      add(name + ".p99", histogram, () -> histogram.getStatistics().getQuantile(0.99));
      return add(name + ".count", histogram, histogram::getCount);
    }

    @Override
    public MetricGroup addGroup(String name) {
      return new Group(function, prefix + name + ".");
    }

    @Override
    public MetricGroup addGroup(String key, String value) {
      return addGroup(key).addGroup(value);
    }
  }
}
