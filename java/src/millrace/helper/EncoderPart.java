package millrace.helper;

import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.connector.sink.SinkRuntimeProviderContext;
import org.apache.flink.table.types.logical.VarBinaryType;

/** Encodes the rows of a built-in connector, a message for each. */
final class EncoderPart extends Part {
  private final SerializationSchema<RowData> schema;
  private final ColumnWriter messages = new ColumnWriter(new VarBinaryType());

  EncoderPart(Opening opening) throws Exception {
    super(opening);
    var context = new SinkRuntimeProviderContext(opening.table.isBatch());
    schema = opening.table.createEncodingFormat().createRuntimeEncoder(context, Scan.dataTypeOf(opening.table.columns));
    schema.open(opening);
  }

  @Override
  void take(Step step, WireIn request, WireOut reply) {
    RowsIn rows = new RowsIn(request, opening.columns, opening.columns);
    for (int place = 0; place < rows.count; place++) {
      opening.progress.step();
      RowData row = rows.get(place);
      try {
        messages.append(schema.serialize(row));
      } catch (RuntimeException thrown) {
        throw Failure.of(thrown, new Object[] {row});
      }
    }
    messages.moveTo(reply);
  }
}
