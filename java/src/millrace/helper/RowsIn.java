package millrace.helper;

import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** A batch from the engine, as rows with their fields in the order that a connector takes. */
final class RowsIn {
  final int count;
  private final WireIn request;
  private final int kinds;
  private final ColumnReader[] columns;

  RowsIn(WireIn request, RowType sent, RowType taken) {
    this.request = request;
    count = request.count();
    kinds = request.skip(count);
    columns = new ColumnReader[sent.getFieldCount()];
    for (int i = 0; count > 0 && i < columns.length; i++) {
      int place = sent == taken ? i : taken.getFieldIndex(sent.getFieldNames().get(i));
      columns[place] = new ColumnReader(request, sent.getTypeAt(i));
    }
  }

  /** A new object, which the connector may keep. */
  GenericRowData get(int row) {
    GenericRowData fields = new GenericRowData(RowKind.fromByteValue(request.bytes[kinds + row]), columns.length);
    for (int i = 0; i < columns.length; i++) {
      fields.setField(i, columns[i].get(row));
    }
    return fields;
  }
}
