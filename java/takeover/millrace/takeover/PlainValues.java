package millrace.takeover;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.ttl.TtlValue;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.runtime.operators.window.TimeWindow;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/**
 * Turns what a serializer has read into what {@link JsonText} writes. A row is a list, and a row within it a map by
 * the names of its fields. A value that JSON would not keep exactly is a map whose one key names its kind.
 */
final class PlainValues {
  private final LogicalType[] rowTypes;

  PlainValues(TypeSerializer<?> serializer) {
    RowDataSerializer rows = find(serializer, RowDataSerializer.class);
    rowTypes = rows == null ? null : find(rows, LogicalType[].class);
  }

  /**
   * The first object of that class within a serializer. Flink wraps serializers in several ways, which differ between
   * its releases and do not all show what they wrap.
   */
  static <T> T find(Object within, Class<T> wanted) {
    if (wanted.isInstance(within)) {
      return wanted.cast(within);
    }
    for (Object part : partsOf(within)) {
      T found = find(part, wanted);
      if (found != null) {
        return found;
      }
    }
    return null;
  }

  private static List<Object> partsOf(Object whole) {
    if (whole instanceof TypeSerializer<?>[]) {
      return Arrays.asList((Object[]) whole);
    }
    List<Object> parts = new ArrayList<>();
    Class<?> type = whole instanceof TypeSerializer ? whole.getClass() : Object.class;
    for (; type != Object.class; type = type.getSuperclass()) {
      for (Field field : type.getDeclaredFields()) {
        if (!Modifier.isStatic(field.getModifiers())) {
          parts.add(valueOf(field, whole));
        }
      }
    }
    return parts;
  }

  private static Object valueOf(Field field, Object owner) {
    field.setAccessible(true);
    try {
      return field.get(owner);
    } catch (IllegalAccessException failure) {
      throw new IllegalStateException(failure);
    }
  }

  Object of(Object value) {
    List<Object> items = new ArrayList<>();
    if (value instanceof TtlValue) {
      return of(((TtlValue<?>) value).getUserValue());
    } else if (value instanceof RowData && rowTypes != null) {
      for (int i = 0; i < rowTypes.length; i++) {
        items.add(fieldOf((RowData) value, i, rowTypes[i]));
      }
    } else if (value instanceof List) {
      ((List<?>) value).forEach(item -> items.add(of(item)));
    } else if (value instanceof Tuple) {
      for (int i = 0; i < ((Tuple) value).getArity(); i++) {
        items.add(of(((Tuple) value).getField(i)));
      }
    } else if (value instanceof long[]) {
      Arrays.stream((long[]) value).forEach(items::add);
    } else if (value instanceof TimeWindow) {
      return List.of(((TimeWindow) value).getStart(), ((TimeWindow) value).getEnd());
    } else {
      return value instanceof VoidNamespace ? null : scalar(value);
    }
    return items;
  }

  /** A RAW field of an accumulator stands for a state of its own. */
  private static Object fieldOf(RowData row, int position, LogicalType type) {
    boolean isAbsent = row.isNullAt(position) || type.is(LogicalTypeRoot.RAW);
    return isAbsent ? null : typed(RowData.createFieldGetter(type, position).getFieldOrNull(row), type);
  }

  private static Object typed(Object value, LogicalType type) {
    if (value instanceof ArrayData) {
      return elementsOf((ArrayData) value, type.getChildren().get(0));
    }
    if (value instanceof MapData) {
      List<LogicalType> parts = type.getChildren();
      return List.of(elementsOf(((MapData) value).keyArray(), parts.get(0)),
                     elementsOf(((MapData) value).valueArray(), parts.size() > 1 ? parts.get(1) : new IntType()));
    }
    if (!(value instanceof RowData)) {
      return scalar(value);
    }
    Map<String, Object> fields = new LinkedHashMap<>();
    for (String name : LogicalTypeChecks.getFieldNames(type)) {
      fields.put(name,
                 fieldOf((RowData) value, fields.size(), LogicalTypeChecks.getFieldTypes(type).get(fields.size())));
    }
    return fields;
  }

  private static List<Object> elementsOf(ArrayData array, LogicalType type) {
    ArrayData.ElementGetter getter = ArrayData.createElementGetter(type);
    List<Object> elements = new ArrayList<>();
    for (int i = 0; i < array.size(); i++) {
      elements.add(array.isNullAt(i) ? null : typed(getter.getElementOrNull(array, i), type));
    }
    return elements;
  }

  private static Object scalar(Object value) {
    if (value instanceof Double || value instanceof Float) {
      return Map.of("double", Double.doubleToRawLongBits(((Number) value).doubleValue()));
    } else if (value instanceof DecimalData) {
      return Map.of("decimal", ((DecimalData) value).toBigDecimal().toPlainString());
    } else if (value instanceof TimestampData) {
      return Map.of("timestamp",
                    List.of(((TimestampData) value).getMillisecond(), ((TimestampData) value).getNanoOfMillisecond()));
    } else if (value instanceof StringData || value instanceof String) {
      return value.toString();
    }
    boolean isPlain = value instanceof Long || value instanceof Integer || value instanceof Short
        || value instanceof Byte || value instanceof Boolean || value instanceof byte[];
    return value == null || isPlain ? value : Map.of("unknown", value.getClass().getSimpleName());
  }
}
