package millrace.helper;

import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.types.DataType;

/** Between a column and the class that a function takes or returns. */
final class Conversion {
  final DataType type;
  private final boolean isString;
  private final DataStructureConverter<Object, Object> converter;

  Conversion(DataType type, ClassLoader loader) {
    this.type = type;
    isString = type.getConversionClass() == String.class;
    converter = DataStructureConverters.getConverter(type);
    converter.open(loader);
  }

  Object read(ColumnReader column, int row) {
    if (column.isNull(row)) {
      return null;
    }
    return isString ? column.string(row) : converter.toExternalOrNull(column.get(row));
  }

  void write(Object value, ColumnWriter column) {
    if (isString && value != null) {
      column.appendString((String) value);
    } else {
      column.append(converter.toInternalOrNull(value));
    }
  }
}
