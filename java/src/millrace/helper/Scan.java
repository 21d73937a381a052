package millrace.helper;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.abilities.SupportsProjectionPushDown;
import org.apache.flink.table.connector.source.abilities.SupportsReadingMetadata;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.utils.TypeConversions;

/** A source that has been told which columns and which metadata a job reads. */
final class Scan {
  /** Sets metadata apart from the columns in a row's type, as in Flink. */
  static final String METADATA_PREFIX = "$metadata$";

  final TableSpec table;
  final DynamicTableSource source;
  /** The rows that the source gives. */
  final RowType produced;
  /** The rows that the engine takes. */
  final RowType wanted;

  Scan(TableSpec table, DynamicTableSource source, RowType columns, RowType metadata) {
    this.table = table;
    this.source = source;
    wanted = joined(columns, metadata);
    RowType physical = table.columns;
    // Sources are not used to being asked for no column.
    if (source instanceof SupportsProjectionPushDown && columns.getFieldCount() > 0
        && columns.getFieldCount() < physical.getFieldCount()) {
      List<RowType.RowField> fields = new ArrayList<>();
      int[][] places = new int[columns.getFieldCount()][];
      for (int i = 0; i < places.length; i++) {
        places[i] = new int[] {physical.getFieldIndex(columns.getFieldNames().get(i))};
        fields.add(physical.getFields().get(places[i][0]));
      }
      physical = new RowType(false, fields);
      ((SupportsProjectionPushDown) source).applyProjection(places, dataTypeOf(physical));
    }
    if (source instanceof SupportsReadingMetadata) {
      RowType ordered = inOrderOf(((SupportsReadingMetadata) source).listReadableMetadata(), metadata);
      produced = joined(physical, ordered);
      ((SupportsReadingMetadata) source).applyReadableMetadata(ordered.getFieldNames(), dataTypeOf(produced));
    } else {
      produced = physical;
    }
  }

  /** A connector takes metadata in the order in which it lists it. */
  static RowType inOrderOf(Map<String, DataType> listed, RowType metadata) {
    List<RowType.RowField> fields = new ArrayList<>();
    listed.forEach((key, type) -> {
      if (metadata.getFieldIndex(key) >= 0) {
        fields.add(new RowType.RowField(key, type.getLogicalType()));
      }
    });
    return new RowType(false, fields);
  }

  static RowType joined(RowType columns, RowType metadata) {
    List<RowType.RowField> fields = new ArrayList<>(columns.getFields());
    metadata.getFields().forEach(
        field -> fields.add(new RowType.RowField(METADATA_PREFIX + field.getName(), field.getType())));
    return new RowType(false, fields);
  }

  static DataType dataTypeOf(RowType type) {
    return TypeConversions.fromLogicalToDataType(type);
  }
}
