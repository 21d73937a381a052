package millrace.helper;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.table.api.ResultKind;
import org.apache.flink.table.api.TableException;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.api.internal.CachedPlan;
import org.apache.flink.table.api.internal.TableResultInternal;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.utils.print.RowDataToStringConverter;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;

/** What a statement gives. The rows of a query can be read once, by `collect` or by `print`. */
final class SqlResult implements TableResultInternal {
  /** The numbers of the engine's PlannedStatement::Kind. */
  private static final int DONE = 0;
  private static final int INSERT = 4;

  private final Driver driver;
  private final Long number;
  private final int kind;
  private final RowType rowType;
  /** Null unless the statement has started one. */
  private final SqlJob job;
  private final Deque<RowData> page = new ArrayDeque<>();
  private boolean isOpen = true;

  SqlResult(Driver driver, String statement) {
    this.driver = driver;
    number = driver.call(Driver.Request.EXECUTE, statement).varint();
    WireIn header = call(Driver.Request.HEADER);
    while (!header.flag()) {
      header = call(Driver.Request.HEADER);
    }
    kind = header.oneByte();
    String jobId = header.text();
    job = jobId.isEmpty() ? null : new SqlJob(driver, jobId);
    header.text(); // The time zone, which an Instant does not need.
    rowType = (RowType) WireTypes.read(header, Thread.currentThread().getContextClassLoader());
    for (int count = header.count(); count > 0; count--) {
      System.err.println("warning: " + header.text());
    }
    if (kind == DONE || kind == INSERT) {
      page.add(GenericRowData.of(StringData.fromString(kind == DONE ? "OK" : jobId)));
      close();
    }
  }

  /** A statement that fails is closed. */
  private WireIn call(Driver.Request request) {
    try {
      return driver.call(request, number);
    } catch (TableException | ValidationException failure) {
      close();
      throw failure;
    }
  }

  private void close() {
    if (isOpen) {
      isOpen = false;
      driver.call(Driver.Request.CLOSE, number);
    }
  }

  private boolean hasRow() {
    while (page.isEmpty() && isOpen) {
      WireIn reply = call(Driver.Request.ROWS);
      boolean isLast = reply.flag();
      RowsIn rows = new RowsIn(reply, rowType, rowType);
      for (int row = 0; row < rows.count; row++) {
        page.add(rows.get(row));
      }
      if (isLast) {
        close();
      }
    }
    return !page.isEmpty();
  }

  private <T> CloseableIterator<T> iterate(Function<RowData, T> convert) {
    return new CloseableIterator<>() {
      @Override
      public boolean hasNext() {
        return hasRow();
      }

      @Override
      public T next() {
        if (!hasRow()) {
          throw new NoSuchElementException();
        }
        return convert.apply(page.remove());
      }

      @Override
      public void close() {
        SqlResult.this.close();
      }
    };
  }

  @Override
  public CloseableIterator<RowData> collectInternal() {
    return iterate(row -> row);
  }

  @Override
  public CloseableIterator<Row> collect() {
    var converter = DataStructureConverters.getConverter(Scan.dataTypeOf(rowType));
    converter.open(Thread.currentThread().getContextClassLoader());
    return iterate(row -> (Row) converter.toExternal(row));
  }

  @Override
  public void print() {
    while (isOpen) {
      WireIn reply = call(Driver.Request.TEXT);
      boolean isLast = reply.flag();
      System.out.print(reply.text());
      if (isLast) {
        close();
      }
    }
    if (kind == DONE || kind == INSERT) {
      System.out.println(job == null ? "OK" : job.getJobID());
    }
  }

  @Override
  public void await() throws InterruptedException, ExecutionException {
    try {
      await(Long.MAX_VALUE, TimeUnit.MILLISECONDS);
    } catch (TimeoutException never) {
      throw new ExecutionException(never);
    }
  }

  @Override
  public void await(long timeout, TimeUnit unit) throws InterruptedException, ExecutionException, TimeoutException {
    try {
      if (kind == INSERT) {
        job.await(unit.toMillis(timeout));
      }
    } catch (TableException | ValidationException failure) {
      throw new ExecutionException(failure);
    }
  }

  @Override
  public Optional<JobClient> getJobClient() {
    return Optional.ofNullable(job);
  }

  @Override
  public ResolvedSchema getResolvedSchema() {
    return ResolvedSchema.physical(rowType.getFieldNames(), DataType.getFieldDataTypes(Scan.dataTypeOf(rowType)));
  }

  @Override
  public ResultKind getResultKind() {
    return kind == DONE ? ResultKind.SUCCESS : ResultKind.SUCCESS_WITH_CONTENT;
  }

  @Override
  public RowDataToStringConverter getRowDataToStringConverter() {
    throw new TableException(Environments.refusalOf("getRowDataToStringConverter"));
  }

  @Override
  public CachedPlan getCachedPlan() {
    return null;
  }
}
