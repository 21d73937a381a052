package millrace.helper;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.connector.source.ScanRuntimeProviderContext;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.VarBinaryType;
import org.apache.flink.util.Collector;

/** Decodes the messages of a built-in connector. One that the schema refuses gives no row, and is a bad record. */
final class DecoderPart extends Part implements Collector<RowData> {
  private static final RowType MESSAGES = RowType.of(new VarBinaryType());

  private final DeserializationSchema<RowData> schema;
  private final RowDataSerializer serializer;
  private final RowsOut batch;
  private final List<RowData> ofMessage = new ArrayList<>();

  DecoderPart(Opening opening) throws Exception {
    super(opening);
    var format = opening.table.createDecodingFormat();
    RowType ordered = Scan.inOrderOf(format.listReadableMetadata(), opening.metadata);
    if (ordered.getFieldCount() > 0) {
      format.applyReadableMetadata(ordered.getFieldNames());
    }
    schema = format.createRuntimeDecoder(ScanRuntimeProviderContext.INSTANCE, Scan.dataTypeOf(opening.table.columns));
    schema.open(opening);
    RowType produced = Scan.joined(opening.table.columns, ordered);
    serializer = new RowDataSerializer(produced);
    batch = new RowsOut(Scan.joined(opening.columns, opening.metadata), produced);
  }

  @Override
  void take(Step step, WireIn request, WireOut reply) {
    RowsIn messages = new RowsIn(request, MESSAGES, MESSAGES);
    for (int place = 0; place < messages.count; place++) {
      opening.progress.step();
      String failure = decode(messages.get(place).getBinary(0));
      reply.varint(batch.rows());
      reply.text(failure);
    }
    batch.moveTo(reply);
  }

  /** Returns what is wrong with the message, or "". A tombstone is null, and has no row. */
  private String decode(byte[] message) {
    ofMessage.clear();
    try {
      if (message != null) {
        schema.deserialize(message, this);
      }
    } catch (Exception thrown) {
      Failure failure = Failure.of(thrown, null);
      if (failure.isTransient()) {
        throw failure;
      }
      return failure.getMessage();
    }
    ofMessage.forEach(batch::add);
    return "";
  }

  @Override
  public void collect(RowData row) {
    ofMessage.add(serializer.copy(row));
  }

  @Override
  public void close() {}
}
