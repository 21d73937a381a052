package millrace.helper;

import java.util.List;
import java.util.stream.Collectors;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableException;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.functions.SpecializedFunction;
import org.apache.flink.table.functions.UserDefinedFunction;
import org.apache.flink.table.functions.UserDefinedFunctionHelper;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.inference.TypeInferenceUtil;
import org.apache.flink.table.types.inference.utils.CastCallContext;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RawType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** What Flink's type inference makes of a call. */
final class Signature {
  final Definition definition;
  final CallSite site;
  final List<DataType> parameters;
  /** Of a table function, what it collects. */
  final DataType output;
  /** Null unless the function is an aggregate. */
  final DataType accumulator;

  Signature(Definition definition, CallSite site) {
    this.definition = definition;
    this.site = site;
    try {
      TypeInferenceUtil.Result result = TypeInferenceUtil.runTypeInference(definition.inference, site, null);
      parameters = result.getExpectedArgumentTypes();
      output = result.getOutputDataType();
      accumulator = definition.kind == Definition.AGGREGATE
          ? result.getStateInfos().values().iterator().next().getDataType()
          : null;
    } catch (ValidationException | TableException invalid) {
      throw Failure.ofValidation(invalid);
    }
  }

  /** The shared instance, unless the function makes one for the types of each call. */
  UserDefinedFunction specialize() {
    if (!(definition.function instanceof SpecializedFunction)) {
      return definition.function;
    }
    CastCallContext context = new CastCallContext(site, output);
    context.setExpectedArguments(parameters);
    return UserDefinedFunctionHelper.createSpecializedFunction(site.getName(), definition.function, context,
                                                               definition.loader, new Configuration(), null);
  }

  /** The value of a table function is the array of its rows. */
  LogicalType resultType() {
    LogicalType type = output.getLogicalType();
    if (definition.kind != Definition.TABLE) {
      return type;
    }
    LogicalType row =
        LogicalTypeChecks.isCompositeType(type) ? type : RowType.of(new LogicalType[] {type}, new String[] {"EXPR$0"});
    return new ArrayType(false, row.copy(false));
  }

  /** All that decides how an accumulator is saved. Restores compare it, so its spelling must never change. */
  String accumulatorLayout() {
    return accumulator == null ? "" : layoutOf(accumulator.getLogicalType());
  }

  private static String layoutOf(LogicalType type) {
    if (type instanceof RawType) {
      return "RAW " + ((RawType<?>) type).getOriginatingClass().getName();
    }
    String names =
        LogicalTypeChecks.isCompositeType(type) ? String.join(" ", LogicalTypeChecks.getFieldNames(type)) : "";
    int scale = type instanceof DecimalType ? ((DecimalType) type).getScale() : 0;
    return type.getTypeRoot() + "(" + WireTypes.precisionOf(type) + " " + scale + " " + names + ")"
        + type.getChildren().stream().map(Signature::layoutOf).collect(Collectors.joining(", ", "<", ">"));
  }

  void writeTo(WireOut reply) {
    reply.varint(parameters.size());
    for (int i = 0; i < parameters.size(); i++) {
      reply.varint(site.placeOf(i) + 1);
      WireTypes.write(parameters.get(i).getLogicalType(), reply);
    }
    WireTypes.write(resultType(), reply);
    reply.flag(definition.function.isDeterministic());
    reply.flag(accumulator != null && definition.hasMethod("retract"));
    reply.flag(accumulator != null && definition.hasMethod("merge"));
    reply.text(accumulatorLayout());
  }
}
