package millrace.helper;

import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.BitSet;
import java.util.List;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Builds a column in Arrow's layout. It copies each value at once, since a function may change and return it again. */
final class ColumnWriter {
  private final LogicalType type;
  private final int width;
  private final boolean hasOffsets;
  private final ColumnWriter[] children;
  private final ArrayData.ElementGetter[] elementGetters;
  private final RowData.FieldGetter[] fieldGetters;

  private final BitSet nulls = new BitSet();
  private final WireOut offsets = new WireOut();
  private final WireOut data = new WireOut();
  private int rows;

  ColumnWriter(LogicalType type) {
    this(type, type);
  }

  /** The rows that it is given may have further fields, at any depth of rows. */
  ColumnWriter(LogicalType type, LogicalType given) {
    this.type = type;
    width = WireTypes.widthOf(type);
    hasOffsets = WireTypes.hasOffsets(type);
    List<LogicalType> types = WireTypes.childrenOf(type);
    children = new ColumnWriter[types.size()];
    elementGetters = new ArrayData.ElementGetter[types.size()];
    fieldGetters = new RowData.FieldGetter[types.size()];
    for (int i = 0; i < children.length; i++) {
      int place =
          hasOffsets ? i : LogicalTypeChecks.getFieldNames(given).indexOf(LogicalTypeChecks.getFieldNames(type).get(i));
      LogicalType givenChild = WireTypes.childrenOf(given).get(place).copy(true);
      children[i] = new ColumnWriter(types.get(i), givenChild);
      elementGetters[i] = ArrayData.createElementGetter(givenChild);
      fieldGetters[i] = RowData.createFieldGetter(givenChild, place);
    }
  }

  int bytes() {
    int bytes = data.size() + offsets.size();
    for (ColumnWriter child : children) {
      bytes += child.bytes();
    }
    return bytes;
  }

  ColumnWriter child(int index) {
    return children[index];
  }

  /** Takes a value in Flink's internal form. */
  void append(Object value) {
    if (value == null) {
      if (!type.isNullable()) {
        throw new IllegalStateException("it has given null for " + type.asSummaryString());
      }
      appendNull();
      return;
    }
    switch (type.getTypeRoot()) {
      case BOOLEAN: data.flag((Boolean) value); break;
      case TINYINT: data.oneByte((Byte) value); break;
      case SMALLINT:
        data.oneByte((Short) value);
        data.oneByte((Short) value >> 8);
        break;
      case INTEGER:
      case DATE:
      case TIME_WITHOUT_TIME_ZONE:
      case INTERVAL_YEAR_MONTH: data.int32((Integer) value); break;
      case BIGINT:
      case INTERVAL_DAY_TIME: data.int64((Long) value); break;
      case FLOAT: data.int32(Float.floatToIntBits((Float) value)); break;
      case DOUBLE: data.int64(Double.doubleToLongBits((Double) value)); break;
      case DECIMAL: putDecimal((DecimalData) value, (DecimalType) type); break;
      case TIMESTAMP_WITHOUT_TIME_ZONE:
      case TIMESTAMP_WITH_LOCAL_TIME_ZONE: putTimestamp((TimestampData) value); break;
      case CHAR:
      case VARCHAR: putBytes(((StringData) value).toBytes()); break;
      case BINARY:
      case VARBINARY: putBytes((byte[]) value); break;
      case ARRAY: putElements(0, (ArrayData) value); break;
      case MAP:
      case MULTISET:
        putElements(0, ((MapData) value).keyArray());
        putElements(1, ((MapData) value).valueArray());
        break;
      default:
        for (int i = 0; i < children.length; i++) {
          children[i].append(fieldGetters[i].getFieldOrNull((RowData) value));
        }
    }
    finishValue();
  }

  void appendString(String value) {
    putBytes(value.getBytes(StandardCharsets.UTF_8));
    finishValue();
  }

  /** Ends a value that has been appended to the children. */
  void finishValue() {
    if (hasOffsets) {
      offsets.int32(children.length > 0 ? children[0].rows : data.size());
    }
    rows++;
  }

  /** Under a NULL lie a zero, an empty string or list, or a row of NULLs. */
  void appendNull() {
    nulls.set(rows);
    data.zeros(width);
    for (int i = 0; !hasOffsets && i < children.length; i++) {
      children[i].appendNull();
    }
    finishValue();
  }

  private void putBytes(byte[] value) {
    data.raw(value, value.length);
  }

  private void putElements(int child, ArrayData elements) {
    for (int i = 0; i < elements.size(); i++) {
      children[child].append(elementGetters[child].getElementOrNull(elements, i));
    }
  }

  private void putInt128(BigInteger value) {
    data.int64(value.longValue());
    data.int64(value.shiftRight(64).longValue());
  }

  private void putDecimal(DecimalData value, DecimalType decimal) {
    DecimalData fitted = DecimalData.fromBigDecimal(value.toBigDecimal(), decimal.getPrecision(), decimal.getScale());
    if (fitted == null) {
      throw new IllegalStateException("it has given " + value + " for " + type.asSummaryString());
    }
    putInt128(fitted.toBigDecimal().unscaledValue());
  }

  /** Digits beyond the type's precision are cut, or two values that look the same would be two keys. */
  private void putTimestamp(TimestampData value) {
    int precision = WireTypes.precisionOf(type);
    long millis = value.getMillisecond();
    int nanos = value.getNanoOfMillisecond();
    millis -= Math.floorMod(millis, (int) Math.pow(10, Math.max(3 - precision, 0)));
    nanos -= nanos % (int) Math.pow(10, Math.min(9 - precision, 6));
    if (width == Long.BYTES) {
      data.int64(Math.addExact(Math.multiplyExact(millis, 1000), nanos / 1000));
    } else {
      putInt128(BigInteger.valueOf(millis).multiply(BigInteger.valueOf(1_000_000)).add(BigInteger.valueOf(nanos)));
    }
  }

  /** Leaves the column empty. */
  void moveTo(WireOut out) {
    out.varint(rows);
    long[] words = nulls.toLongArray();
    out.varint((long) words.length * Long.BYTES);
    for (long word : words) {
      out.int64(~word);
    }
    if (hasOffsets) {
      out.int32(0);
      out.raw(offsets.array(), offsets.size());
    }
    out.sized(data.array(), data.size());
    moveFieldsTo(out);
  }

  /** Of a column of rows without NULLs, writes each field as a column of its own. */
  void moveFieldsTo(WireOut out) {
    for (ColumnWriter child : children) {
      child.moveTo(out);
    }
    rows = 0;
    nulls.clear();
    offsets.clear();
    data.clear();
  }
}
