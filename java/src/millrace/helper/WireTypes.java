package millrace.helper;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.BigIntType;
import org.apache.flink.table.types.logical.BinaryType;
import org.apache.flink.table.types.logical.BooleanType;
import org.apache.flink.table.types.logical.CharType;
import org.apache.flink.table.types.logical.DateType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.DoubleType;
import org.apache.flink.table.types.logical.FloatType;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.LocalZonedTimestampType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.MultisetType;
import org.apache.flink.table.types.logical.NullType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.SmallIntType;
import org.apache.flink.table.types.logical.StructuredType;
import org.apache.flink.table.types.logical.TimeType;
import org.apache.flink.table.types.logical.TimestampType;
import org.apache.flink.table.types.logical.TinyIntType;
import org.apache.flink.table.types.logical.VarBinaryType;
import org.apache.flink.table.types.logical.VarCharType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Between the engine's types and Flink's. */
final class WireTypes {
  /** By the numbers of the engine's TypeKind. */
  private static final List<LogicalTypeRoot> ROOTS =
      List.of(LogicalTypeRoot.NULL, LogicalTypeRoot.BOOLEAN, LogicalTypeRoot.TINYINT, LogicalTypeRoot.SMALLINT,
              LogicalTypeRoot.INTEGER, LogicalTypeRoot.BIGINT, LogicalTypeRoot.FLOAT, LogicalTypeRoot.DOUBLE,
              LogicalTypeRoot.DECIMAL, LogicalTypeRoot.CHAR, LogicalTypeRoot.VARCHAR, LogicalTypeRoot.BINARY,
              LogicalTypeRoot.VARBINARY, LogicalTypeRoot.DATE, LogicalTypeRoot.TIME_WITHOUT_TIME_ZONE,
              LogicalTypeRoot.TIMESTAMP_WITHOUT_TIME_ZONE, LogicalTypeRoot.TIMESTAMP_WITH_LOCAL_TIME_ZONE,
              LogicalTypeRoot.INTERVAL_YEAR_MONTH, LogicalTypeRoot.INTERVAL_DAY_TIME, LogicalTypeRoot.ARRAY,
              LogicalTypeRoot.MAP, LogicalTypeRoot.MULTISET, LogicalTypeRoot.ROW);

  private WireTypes() {}

  static LogicalType read(WireIn in, ClassLoader loader) {
    LogicalTypeRoot root = ROOTS.get(in.oneByte());
    boolean nullable = in.flag();
    int precision = in.count();
    int scale = in.count();
    String className = in.text();
    List<RowType.RowField> children = new ArrayList<>();
    for (int count = in.count(); count > 0; count--) {
      children.add(new RowType.RowField(in.text(), read(in, loader)));
    }
    if (root == LogicalTypeRoot.NULL) {
      return new NullType();
    }
    if (!className.isEmpty()) {
      return structured(className, children, loader).copy(nullable);
    }
    return (children.isEmpty() ? plain(root, precision, scale) : nested(root, children)).copy(nullable);
  }

  private static LogicalType plain(LogicalTypeRoot root, int precision, int scale) {
    switch (root) {
      case BOOLEAN: return new BooleanType();
      case TINYINT: return new TinyIntType();
      case SMALLINT: return new SmallIntType();
      case INTEGER: return new IntType();
      case BIGINT: return new BigIntType();
      case FLOAT: return new FloatType();
      case DOUBLE: return new DoubleType();
      case DECIMAL: return new DecimalType(precision, scale);
      case CHAR: return precision == 0 ? CharType.ofEmptyLiteral() : new CharType(precision);
      case VARCHAR: return precision == 0 ? VarCharType.ofEmptyLiteral() : new VarCharType(precision);
      case BINARY: return precision == 0 ? BinaryType.ofEmptyLiteral() : new BinaryType(precision);
      case VARBINARY: return precision == 0 ? VarBinaryType.ofEmptyLiteral() : new VarBinaryType(precision);
      case DATE: return new DateType();
      case TIME_WITHOUT_TIME_ZONE: return new TimeType(precision);
      case TIMESTAMP_WITHOUT_TIME_ZONE: return new TimestampType(precision);
      case TIMESTAMP_WITH_LOCAL_TIME_ZONE: return new LocalZonedTimestampType(precision);
      case INTERVAL_YEAR_MONTH: return DataTypes.INTERVAL(DataTypes.MONTH()).getLogicalType();
      case INTERVAL_DAY_TIME: return DataTypes.INTERVAL(DataTypes.SECOND(3)).getLogicalType();
      default: return new RowType(List.of());
    }
  }

  private static LogicalType nested(LogicalTypeRoot root, List<RowType.RowField> children) {
    switch (root) {
      case ARRAY: return new ArrayType(children.get(0).getType());
      case MAP: return new MapType(children.get(0).getType(), children.get(1).getType());
      case MULTISET: return new MultisetType(children.get(0).getType());
      default: return new RowType(children);
    }
  }

  private static LogicalType structured(String className, List<RowType.RowField> fields, ClassLoader loader) {
    List<StructuredType.StructuredAttribute> attributes = new ArrayList<>();
    fields.forEach(field -> attributes.add(new StructuredType.StructuredAttribute(field.getName(), field.getType())));
    StructuredType.Builder builder = StructuredType.resolveClass(loader, className)
                                         .map(found -> StructuredType.newBuilder(found))
                                         .orElseGet(() -> StructuredType.newBuilder(className));
    return builder.attributes(attributes).build();
  }

  static boolean isKnown(LogicalType type) {
    return (type instanceof StructuredType || ROOTS.contains(type.getTypeRoot()))
        && type.getChildren().stream().allMatch(WireTypes::isKnown);
  }

  static void write(LogicalType type, WireOut out) {
    boolean isStructured = type instanceof StructuredType;
    int kind = ROOTS.indexOf(isStructured ? LogicalTypeRoot.ROW : type.getTypeRoot());
    if (kind < 0) {
      throw new Failure(Failure.UNSUPPORTED, "a function cannot take or return " + type.asSummaryString(),
                        "give it a type of SQL with @DataTypeHint, such as BYTES or a ROW; an accumulator may be RAW");
    }
    out.oneByte(kind);
    out.flag(type.isNullable());
    out.varint(precisionOf(type));
    out.varint(type instanceof DecimalType ? ((DecimalType) type).getScale() : 0);
    out.text(isStructured ? ((StructuredType) type).getClassName().orElse("") : "");
    List<LogicalType> children = type.getChildren();
    out.varint(children.size());
    for (int i = 0; i < children.size(); i++) {
      out.text(LogicalTypeChecks.isCompositeType(type) ? LogicalTypeChecks.getFieldNames(type).get(i) : "");
      write(children.get(i), out);
    }
  }

  /** The length, the precision or 0, as the engine has it. */
  static int precisionOf(LogicalType type) {
    if (type.isAnyOf(LogicalTypeFamily.CHARACTER_STRING, LogicalTypeFamily.BINARY_STRING)) {
      return LogicalTypeChecks.getLength(type);
    }
    boolean hasPrecision =
        type instanceof DecimalType || type.isAnyOf(LogicalTypeFamily.TIME, LogicalTypeFamily.TIMESTAMP);
    return hasPrecision ? LogicalTypeChecks.getPrecision(type) : 0;
  }

  /** The bytes of a value in its column, or 0 if its width varies or it has children. */
  static int widthOf(LogicalType type) {
    switch (type.getTypeRoot()) {
      case NULL:
      case BOOLEAN:
      case TINYINT: return 1;
      case SMALLINT: return 2;
      case INTEGER:
      case FLOAT:
      case DATE:
      case TIME_WITHOUT_TIME_ZONE:
      case INTERVAL_YEAR_MONTH: return 4;
      case BIGINT:
      case DOUBLE:
      case INTERVAL_DAY_TIME: return 8;
      case DECIMAL: return 16;
      case TIMESTAMP_WITHOUT_TIME_ZONE:
      case TIMESTAMP_WITH_LOCAL_TIME_ZONE: return precisionOf(type) <= 6 ? 8 : 16;
      default: return 0;
    }
  }

  /** The types of a column's children. A multiset is a map to counts. */
  static List<LogicalType> childrenOf(LogicalType type) {
    return type instanceof MultisetType ? List.of(type.getChildren().get(0), new IntType(false)) : type.getChildren();
  }

  static boolean hasOffsets(LogicalType type) {
    return widthOf(type) == 0 && !LogicalTypeChecks.isCompositeType(type);
  }
}
