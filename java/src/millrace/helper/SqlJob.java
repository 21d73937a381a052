package millrace.helper;

import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeoutException;
import org.apache.flink.api.common.JobExecutionResult;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.table.api.TableException;

/** A job that a program has started. */
final class SqlJob implements JobClient {
  private final Driver driver;
  private final String id;
  private final long began = System.currentTimeMillis();
  private JobStatus status = JobStatus.CREATED;
  private String failure = "";

  SqlJob(Driver driver, String id) {
    this.driver = driver;
    this.id = id;
  }

  /** Waits a moment for the job to end. */
  private synchronized JobStatus poll() {
    if (!status.isGloballyTerminalState()) {
      WireIn reply = driver.call(Driver.Request.AWAIT_JOB, id);
      status = JobStatus.valueOf(reply.text());
      failure = reply.text();
    }
    return status;
  }

  /** Throws what the job has failed with. */
  void await(long millis) throws InterruptedException, TimeoutException {
    for (long start = System.currentTimeMillis(); !poll().isGloballyTerminalState();) {
      if (Thread.interrupted()) {
        throw new InterruptedException();
      }
      if (System.currentTimeMillis() - start > millis) {
        throw new TimeoutException("job " + id + " has not ended within " + millis + " ms");
      }
    }
    if (poll() != JobStatus.FINISHED) {
      throw new TableException(failure.isEmpty() ? "job " + id + " has been cancelled" : failure);
    }
  }

  @Override
  public JobID getJobID() {
    return JobID.fromHexString(id);
  }

  @Override
  public CompletableFuture<JobStatus> getJobStatus() {
    return CompletableFuture.completedFuture(poll());
  }

  @Override
  public CompletableFuture<Void> cancel() {
    driver.call(Driver.Request.CANCEL_JOB, id);
    return CompletableFuture.completedFuture(null);
  }

  @Override
  public CompletableFuture<JobExecutionResult> getJobExecutionResult() {
    return CompletableFuture.supplyAsync(() -> {
      try {
        await(Long.MAX_VALUE);
      } catch (InterruptedException | TimeoutException early) {
        throw new CompletionException(early);
      }
      return new JobExecutionResult(getJobID(), System.currentTimeMillis() - began, Map.of());
    });
  }

  @Override
  public CompletableFuture<Map<String, Object>> getAccumulators() {
    return CompletableFuture.completedFuture(Map.of());
  }

  @Override
  public CompletableFuture<String> stopWithSavepoint(boolean drains, String folder, SavepointFormatType format) {
    return triggerSavepoint(folder, format);
  }

  @Override
  public CompletableFuture<String> triggerSavepoint(String folder, SavepointFormatType format) {
    throw new TableException("a JobClient takes no savepoint: use STOP JOB ... WITH SAVEPOINT, or `millrace jobs`");
  }
}
