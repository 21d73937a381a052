package millrace.helper;

import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericArrayData;
import org.apache.flink.table.data.GenericMapData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeUtils;

/** A column in Arrow's layout, where it lies in a request. Its values come in Flink's internal form. */
final class ColumnReader {
  private static final BigInteger NANOS_PER_MILLI = BigInteger.valueOf(1_000_000);

  private final WireIn in;
  private final LogicalType type;
  private final int width;
  private final int validityBytes;
  private final int validity;
  private final int offsets;
  private final int data;
  private final ColumnReader[] children;

  ColumnReader(WireIn in, LogicalType type) {
    this.in = in;
    this.type = type;
    width = WireTypes.widthOf(type);
    int rows = in.count();
    validityBytes = in.count();
    validity = in.skip(validityBytes);
    offsets = in.skip(WireTypes.hasOffsets(type) ? (rows + 1) * Integer.BYTES : 0);
    data = in.skip(in.count());
    children =
        WireTypes.childrenOf(type).stream().map(child -> new ColumnReader(in, child)).toArray(ColumnReader[] ::new);
  }

  boolean isNull(int row) {
    return row >> 3 < validityBytes && (in.bytes[validity + (row >> 3)] >> (row & 7) & 1) == 0;
  }

  String string(int row) {
    return new String(in.bytes, data + offset(row), offset(row + 1) - offset(row), StandardCharsets.UTF_8);
  }

  Object get(int row) {
    if (isNull(row)) {
      return null;
    }
    int at = data + row * width;
    switch (type.getTypeRoot()) {
      case BOOLEAN: return in.bytes[at] != 0;
      case TINYINT: return in.bytes[at];
      case SMALLINT: return in.numbers.getShort(at);
      case INTEGER:
      case DATE:
      case TIME_WITHOUT_TIME_ZONE:
      case INTERVAL_YEAR_MONTH: return in.numbers.getInt(at);
      case BIGINT:
      case INTERVAL_DAY_TIME: return in.numbers.getLong(at);
      case FLOAT: return in.numbers.getFloat(at);
      case DOUBLE: return in.numbers.getDouble(at);
      case DECIMAL: return decimal(at, (DecimalType) type);
      case TIMESTAMP_WITHOUT_TIME_ZONE:
      case TIMESTAMP_WITH_LOCAL_TIME_ZONE: return timestamp(at);
      case CHAR:
      case VARCHAR: return stringData(row);
      case BINARY:
      case VARBINARY: return bytes(row);
      case ARRAY: return array(row);
      case MAP:
      case MULTISET: return map(row);
      default: return fields(row);
    }
  }

  private int offset(int row) {
    return in.numbers.getInt(offsets + row * Integer.BYTES);
  }

  /** A copy, since a function may keep it. */
  private byte[] bytes(int row) {
    return Arrays.copyOfRange(in.bytes, data + offset(row), data + offset(row + 1));
  }

  private StringData stringData(int row) {
    return BinaryStringData.fromBytes(bytes(row));
  }

  private BigInteger int128(int at) {
    long low = in.numbers.getLong(at);
    long high = in.numbers.getLong(at + Long.BYTES);
    // A negative `low` stands for a number that is 2^64 greater.
    return high == low >> 63
        ? BigInteger.valueOf(low)
        : BigInteger.valueOf(high).add(BigInteger.valueOf(low >>> 63)).shiftLeft(64).add(BigInteger.valueOf(low));
  }

  private DecimalData decimal(int at, DecimalType decimal) {
    int precision = decimal.getPrecision();
    return DecimalData.isCompact(precision)
        ? DecimalData.fromUnscaledLong(in.numbers.getLong(at), precision, decimal.getScale())
        : DecimalData.fromBigDecimal(new BigDecimal(int128(at), decimal.getScale()), precision, decimal.getScale());
  }

  private TimestampData timestamp(int at) {
    if (width == Long.BYTES) {
      long micros = in.numbers.getLong(at);
      return TimestampData.fromEpochMillis(Math.floorDiv(micros, 1000), Math.floorMod(micros, 1000) * 1000);
    }
    BigInteger nanos = int128(at);
    BigInteger ofMilli = nanos.mod(NANOS_PER_MILLI);
    return TimestampData.fromEpochMillis(nanos.subtract(ofMilli).divide(NANOS_PER_MILLI).longValue(),
                                         ofMilli.intValue());
  }

  /** Flink's converters expect an array of the elements' own class. */
  private GenericArrayData array(int row) {
    Class<?> elementClass = LogicalTypeUtils.toInternalConversionClass(children[0].type);
    Object[] elements = (Object[]) Array.newInstance(elementClass, offset(row + 1) - offset(row));
    Arrays.setAll(elements, i -> children[0].get(offset(row) + i));
    return new GenericArrayData(elements);
  }

  private GenericMapData map(int row) {
    Map<Object, Object> entries = new LinkedHashMap<>();
    for (int entry = offset(row); entry < offset(row + 1); entry++) {
      entries.put(children[0].get(entry), children[1].get(entry));
    }
    return new GenericMapData(entries);
  }

  private GenericRowData fields(int row) {
    GenericRowData fields = new GenericRowData(children.length);
    for (int i = 0; i < children.length; i++) {
      fields.setField(i, children[i].get(row));
    }
    return fields;
  }
}
