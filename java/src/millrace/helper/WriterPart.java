package millrace.helper;

import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.abilities.SupportsTargetColumnWriting;
import org.apache.flink.table.connector.sink.abilities.SupportsWritingMetadata;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** One subtask of a sink. */
final class WriterPart extends Part {
  /** What the kinds of sink have in common. */
  interface Writer {
    void write(RowData row) throws Exception;

    void end() throws Exception;

    void snapshot(long checkpoint, SavedState.Snapshot snapshot) throws Exception;

    void complete(long checkpoint) throws Exception;

    void close() throws Exception;
  }

  private final Mailbox mailbox = new Mailbox();
  private final RowType sent;
  private final RowType taken;
  private final boolean isUpsert;
  private final Writer writer;

  WriterPart(Opening opening) throws Exception {
    super(opening);
    DynamicTableSink sink = opening.table.createSink();
    isUpsert = TableDescription.changesTakenBy(sink, opening.table) == TableDescription.UPSERT;
    sent = Scan.joined(opening.columns, opening.metadata);
    if (sink instanceof SupportsWritingMetadata) {
      RowType ordered = Scan.inOrderOf(((SupportsWritingMetadata) sink).listWritableMetadata(), opening.metadata);
      taken = Scan.joined(opening.columns, ordered);
      ((SupportsWritingMetadata) sink).applyWritableMetadata(ordered.getFieldNames(), Scan.dataTypeOf(taken));
    } else {
      taken = sent;
    }
    if (sink instanceof SupportsTargetColumnWriting && opening.targetColumns != null) {
      ((SupportsTargetColumnWriting) sink).applyTargetColumns(opening.targetColumns);
    }
    Providers.OfSink provided = Providers.ofSink(sink, opening.table, opening.targetColumns);
    if (provided.typed != null) {
      provided.typed.setInputType(InternalTypeInfo.of(taken), new ExecutionConfig());
    }
    writer = provided.sink != null ? new SinkDriver(opening, provided.sink, taken, mailbox)
                                   : new SinkFunctionDriver(opening, provided.function);
  }

  @Override
  void take(Step step, WireIn request, WireOut reply) throws Exception {
    mailbox.drain();
    if (step == Step.ROWS) {
      RowsIn rows = new RowsIn(request, sent, taken);
      for (int place = 0; place < rows.count; place++) {
        opening.progress.step();
        RowData row = rows.get(place);
        if (!isUpsert || row.getRowKind() != RowKind.UPDATE_BEFORE) {
          writer.write(row);
        }
      }
    } else if (step == Step.END) {
      writer.end();
    } else if (step == Step.SNAPSHOT) {
      long checkpoint = request.varint();
      SavedState.Snapshot snapshot = opening.state.begin(checkpoint);
      writer.snapshot(checkpoint, snapshot);
      snapshot.writeTo(reply);
    } else if (step == Step.COMPLETE) {
      writer.complete(request.varint());
    }
  }

  @Override
  public void close() throws Exception {
    mailbox.close();
    writer.close();
  }
}
