package millrace.helper;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.flink.table.connector.source.abilities.SupportsWatermarkPushDown;
import org.apache.flink.table.data.RowData;

/** One subtask of a source. The engine makes its watermarks, from the table's WATERMARK clause. */
abstract class ReaderPart extends Part {
  final RowsOut batch;
  final SplitRuns runs;
  /** For the enumerator. Safe from any thread. */
  final Queue<byte[]> outbox = new ConcurrentLinkedQueue<>();

  ReaderPart(Opening opening, Scan scan) {
    super(opening);
    batch = new RowsOut(scan.wanted, scan.produced);
    runs = new SplitRuns(scan.source instanceof SupportsWatermarkPushDown);
  }

  static ReaderPart open(Opening opening) throws Exception {
    Scan scan = opening.scan();
    Providers.OfSource provided = Providers.ofSource(scan);
    return provided.source != null ? new SourceReaderPart(opening, scan, provided.source)
                                   : new SourceFunctionPart(opening, scan, provided.function);
  }

  /** Fills the batch, and waits only while it is empty. Returns whether the input has ended. */
  abstract boolean poll(int mostRows, long waitMillis) throws Exception;

  abstract void receive(byte[] message) throws Exception;

  /** Fills the batch with any rows that the snapshot stands after. */
  abstract void snapshot(long checkpoint, SavedState.Snapshot snapshot) throws Exception;

  abstract void complete(long checkpoint) throws Exception;

  /** The split may be null. */
  final void emit(RowData row, String split) {
    runs.noteRow(batch.rows(), split);
    batch.add(row);
  }

  private void moveBatchTo(WireOut reply) {
    int rows = batch.rows();
    batch.moveTo(reply);
    runs.moveTo(rows, reply);
  }

  @Override
  final void take(Step step, WireIn request, WireOut reply) throws Exception {
    int result = reply.beginSection();
    if (step == Step.ROWS) {
      boolean hasEnded = poll(request.count(), request.varint());
      moveBatchTo(reply);
      reply.flag(hasEnded);
    } else if (step == Step.MESSAGE) {
      receive(request.sized());
    } else if (step == Step.SNAPSHOT) {
      long checkpoint = request.varint();
      SavedState.Snapshot snapshot = opening.state.begin(checkpoint);
      snapshot(checkpoint, snapshot);
      moveBatchTo(reply);
      snapshot.writeTo(reply);
    } else {
      complete(request.varint());
    }
    reply.endSection(result);
    for (byte[] message = outbox.poll(); message != null; message = outbox.poll()) {
      reply.sized(message, message.length);
    }
  }
}
