package millrace.helper;

import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** Builds a batch for the engine from a connector's rows, of which it takes the wanted fields by name. */
final class RowsOut {
  private static final int FULL_BYTES = 1 << 20;

  private final ColumnWriter columns;
  private final WireOut kinds = new WireOut();

  RowsOut(RowType wanted, RowType produced) {
    columns = new ColumnWriter(wanted, produced);
  }

  int rows() {
    return kinds.size();
  }

  boolean isFull(int mostRows) {
    return rows() >= mostRows || columns.bytes() >= FULL_BYTES;
  }

  void add(RowData row) {
    columns.append(row);
    kinds.oneByte(row.getRowKind().toByteValue());
  }

  /** Leaves the batch empty. */
  void moveTo(WireOut reply) {
    reply.sized(kinds.array(), kinds.size());
    kinds.clear();
    columns.moveFieldsTo(reply);
  }
}
