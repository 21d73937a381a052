package millrace.helper;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.functions.FunctionDefinition;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.inference.CallContext;
import org.apache.flink.table.types.inference.StaticArgument;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.utils.TypeConversions;

/** A call as the planner has it, in the form that Flink's type inference asks for. */
final class CallSite implements CallContext {
  /** The place of an optional argument that the call has left out. */
  static final int LEFT_OUT = -1;

  private static final class Argument {
    int place = LEFT_OUT;
    String name = "";
    DataType type;
    ColumnReader literal;
  }

  private final Definition definition;
  private final String name;
  private final List<Argument> arguments;

  CallSite(Definition definition, WireIn in) {
    this.definition = definition;
    name = in.text();
    List<Argument> written = new ArrayList<>();
    for (int count = in.count(); count > 0; count--) {
      Argument argument = new Argument();
      argument.place = written.size();
      argument.name = in.text();
      LogicalType type = WireTypes.read(in, definition.loader);
      argument.type = TypeConversions.fromLogicalToDataType(type);
      argument.literal = in.flag() ? new ColumnReader(in, type) : null;
      written.add(argument);
    }
    List<StaticArgument> parameters = definition.inference.getStaticArguments().orElse(List.of());
    boolean areNamed = !written.isEmpty() && !written.get(0).name.isEmpty();
    arguments = areNamed ? orderByName(written, parameters) : written;
    while (arguments.size() < parameters.size() && parameters.get(arguments.size()).isOptional()) {
      arguments.add(leftOut(parameters.get(arguments.size())));
    }
  }

  private List<Argument> orderByName(List<Argument> written, List<StaticArgument> parameters) {
    String hint = parameters.isEmpty()
        ? "only a function with one signature and no varargs takes named arguments"
        : "it takes " + parameters.stream().map(StaticArgument::getName).collect(Collectors.joining(", "));
    List<Argument> unmatched = new ArrayList<>(written);
    List<Argument> ordered = new ArrayList<>();
    List<String> missing = new ArrayList<>();
    for (StaticArgument parameter : parameters) {
      Optional<Argument> given =
          unmatched.stream().filter(each -> each.name.equalsIgnoreCase(parameter.getName())).findFirst();
      given.ifPresent(unmatched::remove);
      ordered.add(given.orElseGet(() -> leftOut(parameter)));
      if (given.isEmpty() && !parameter.isOptional()) {
        missing.add(parameter.getName());
      }
    }
    if (!unmatched.isEmpty()) {
      throw new Failure(Failure.QUERY, name + " has no further argument named " + unmatched.get(0).name, hint);
    }
    if (!missing.isEmpty()) {
      throw new Failure(Failure.QUERY, name + " needs the argument " + missing.get(0), hint);
    }
    return ordered;
  }

  private static Argument leftOut(StaticArgument parameter) {
    Argument argument = new Argument();
    argument.type = parameter.getDataType().orElseThrow().nullable();
    return argument;
  }

  /** Where the argument for a parameter stands in the call. */
  int placeOf(int parameter) {
    return arguments.get(parameter).place;
  }

  @Override
  public DataTypeFactory getDataTypeFactory() {
    return definition.types;
  }

  @Override
  public FunctionDefinition getFunctionDefinition() {
    return definition.function;
  }

  @Override
  public boolean isArgumentLiteral(int position) {
    return placeOf(position) == LEFT_OUT || arguments.get(position).literal != null;
  }

  @Override
  public boolean isArgumentNull(int position) {
    return placeOf(position) == LEFT_OUT || (isArgumentLiteral(position) && arguments.get(position).literal.isNull(0));
  }

  @Override
  public <T> Optional<T> getArgumentValue(int position, Class<T> wanted) {
    if (!isArgumentLiteral(position) || isArgumentNull(position)) {
      return Optional.empty();
    }
    Argument argument = arguments.get(position);
    DataType type = argument.type.getLogicalType().supportsOutputConversion(wanted) ? argument.type.bridgedTo(wanted)
                                                                                    : argument.type;
    Object value = new Conversion(type, definition.loader).read(argument.literal, 0);
    if (value instanceof Number && wanted == BigDecimal.class) {
      value = new BigDecimal(value.toString());
    }
    return Optional.of(value).filter(wanted::isInstance).map(wanted::cast);
  }

  @Override
  public String getName() {
    return name;
  }

  @Override
  public List<DataType> getArgumentDataTypes() {
    return arguments.stream().map(argument -> argument.type).collect(Collectors.toList());
  }

  @Override
  public Optional<DataType> getOutputDataType() {
    return Optional.empty();
  }

  @Override
  public boolean isGroupedAggregation() {
    return definition.kind == Definition.AGGREGATE;
  }
}
