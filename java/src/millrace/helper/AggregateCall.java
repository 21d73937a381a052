package millrace.helper;

import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.core.memory.DataInputDeserializer;
import org.apache.flink.core.memory.DataOutputSerializer;
import org.apache.flink.table.functions.AggregateFunction;
import org.apache.flink.table.functions.UserDefinedFunction;
import org.apache.flink.table.runtime.typeutils.ExternalSerializer;
import org.apache.flink.table.types.logical.VarBinaryType;

/**
 * A call of an AggregateFunction. The engine owns the accumulators, as bytes, and has the large ones held here between
 * batches: see functions/hosted/hosted_aggregate.cc.
 */
final class AggregateCall extends OpenCall {
  /** The numbers of the engine's Work. */
  private static final int UPDATE_WITH_RESULTS = 1;
  private static final int MERGE = 2;
  private static final int RESULTS = 3;
  /** The numbers of the engine's Step. */
  private static final int ADD = 1;
  private static final int RETRACT = 2;
  private static final int RESET = 3;

  private final AggregateFunction<Object, Object> aggregate;
  private final Class<?> accumulatorClass;
  private final TypeSerializer<Object> serializer;
  private final int layoutHash;
  private final Invoker accumulate;
  private Invoker retract;
  private Invoker merge;
  private final Map<Long, Object> held = new HashMap<>();
  private final DataOutputSerializer saved = new DataOutputSerializer(256);

  @SuppressWarnings("unchecked")
  AggregateCall(Signature signature, UserDefinedFunction function, Progress progress) {
    super(signature, function, progress);
    aggregate = (AggregateFunction<Object, Object>) function;
    accumulatorClass = signature.accumulator.getConversionClass();
    serializer = ExternalSerializer.of(signature.accumulator);
    layoutHash = signature.accumulatorLayout().hashCode();
    accumulate = invokerOf("accumulate", accumulatorClass, false);
  }

  @Override
  public void answer(WireIn request, WireOut reply) throws IOException {
    int work = request.oneByte();
    for (int count = request.count(); count > 0; count--) {
      held.remove(request.varint());
    }
    Object[] accumulators = new Object[request.count()];
    long[] holdAs = new long[accumulators.length];
    for (int group = 0; group < accumulators.length; group++) {
      progress.step();
      long heldAs = request.varint();
      byte[] bytes = request.sized();
      accumulators[group] = heldAs != 0 ? held.remove(heldAs) : load(bytes);
      holdAs[group] = request.varint();
    }
    applyRows(work, accumulators, request);
    if (work == UPDATE_WITH_RESULTS || work == RESULTS) {
      results.moveTo(reply);
    }
    for (int group = 0; group < accumulators.length; group++) {
      if (holdAs[group] != 0) {
        held.put(holdAs[group], accumulators[group]);
      } else if (work != RESULTS) {
        save(accumulators[group], reply);
      }
    }
  }

  private void applyRows(int work, Object[] accumulators, WireIn request) {
    int rows = request.count();
    int groups = request.skip(rows * Integer.BYTES);
    int steps = request.skip(rows);
    int wantsResult = request.skip(rows);
    ColumnReader[] columns = null;
    if (rows > 0 && work != RESULTS) {
      columns =
          work == MERGE ? new ColumnReader[] {new ColumnReader(request, new VarBinaryType())} : readColumns(request);
    }
    for (int row = 0; row < rows; row++) {
      progress.step();
      int group = request.numbers.getInt(groups + row * Integer.BYTES);
      int step = request.bytes[steps + row];
      Object[] arguments = work != MERGE && (step == ADD || step == RETRACT) ? argumentsOf(columns, row) : null;
      try {
        if (step == RESET) {
          accumulators[group] = aggregate.createAccumulator();
        } else if (step == ADD && work == MERGE) {
          merger().call(function, accumulators[group], new Object[] {List.of(load((byte[]) columns[0].get(row)))});
        } else if (arguments != null) {
          (step == ADD ? accumulate : retractor()).call(function, accumulators[group], arguments);
        }
        if (request.bytes[wantsResult + row] != 0) {
          output.write(aggregate.getValue(accumulators[group]), results);
        } else if (work == UPDATE_WITH_RESULTS) {
          results.appendNull();
        }
      } catch (Throwable thrown) {
        throw Failure.of(thrown, arguments);
      }
    }
  }

  /** As in Flink, these two methods need fit the call only if the query uses them. */
  private Invoker retractor() {
    if (retract == null) {
      retract = invokerOf("retract", accumulatorClass, false);
    }
    return retract;
  }

  private Invoker merger() {
    if (merge == null) {
      merge = Invokers.of(function.getClass(), "merge", accumulatorClass, List.of(List.class), false,
                          signature.definition.loader);
    }
    return merge;
  }

  /** A new accumulator has no bytes. A saved one has the hash of its layout, and then Flink's binary form. */
  private Object load(byte[] bytes) throws IOException {
    if (bytes.length == 0) {
      return aggregate.createAccumulator();
    }
    DataInputDeserializer in = new DataInputDeserializer(bytes);
    if (in.readInt() != layoutHash) {
      throw new Failure(Failure.DATA, "its saved accumulators have other fields than " + signature.accumulator,
                        "go back to the earlier class, or start without this state");
    }
    return serializer.deserialize(in);
  }

  private void save(Object accumulator, WireOut reply) throws IOException {
    progress.step();
    saved.clear();
    saved.writeInt(layoutHash);
    serializer.serialize(accumulator, saved);
    reply.sized(saved.getSharedBuffer(), saved.length());
  }
}
