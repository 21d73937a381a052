package millrace.helper;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.metrics.groups.UnregisteredMetricsGroup;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.lookup.AsyncLookupFunctionProvider;
import org.apache.flink.table.connector.source.lookup.FullCachingLookupProvider;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.connector.source.lookup.PartialCachingAsyncLookupProvider;
import org.apache.flink.table.connector.source.lookup.PartialCachingLookupProvider;
import org.apache.flink.table.connector.source.lookup.cache.LookupCache;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.functions.AsyncLookupFunction;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.table.functions.UserDefinedFunction;
import org.apache.flink.table.runtime.connector.source.LookupRuntimeProviderContext;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.RowType;

/** Finds the rows of a batch of keys, for a lookup join. It asks once for each different key. */
final class LookupPart extends Part {
  /** As Flink's table.exec.async-lookup.buffer-capacity is by default. */
  private static final int MOST_UNDER_WAY = 100;

  private final RowType keys;
  private final RowsOut found;
  private final RowDataSerializer serializer;
  private final UserDefinedFunction function;
  /** Null if the connector has none. */
  private LookupCache cache;

  LookupPart(Opening opening) throws Exception {
    super(opening);
    // The engine may leave out a column that it only compares.
    List<RowType.RowField> columns = opening.table.columns.getFields()
                                         .stream()
                                         .filter(field
                                                 -> opening.columns.getFieldIndex(field.getName()) >= 0
                                                     || opening.keys.getFieldIndex(field.getName()) >= 0)
                                         .collect(Collectors.toList());
    Scan scan = new Scan(opening.table, opening.table.createSource(), new RowType(columns), opening.metadata);
    int[][] places = opening.keys.getFieldNames()
                         .stream()
                         .map(name -> new int[] {scan.produced.getFieldIndex(name)})
                         .toArray(int[][] ::new);
    keys = new RowType(
        Arrays.stream(places).map(place -> scan.produced.getFields().get(place[0])).collect(Collectors.toList()));
    found = new RowsOut(Scan.joined(opening.columns, opening.metadata), scan.produced);
    serializer = new RowDataSerializer(scan.produced);
    function = functionOf(
        ((LookupTableSource) scan.source).getLookupRuntimeProvider(new LookupRuntimeProviderContext(places, false)));
    function.open(new TaskContext(opening.setup, loader(), opening.task, opening.getMetricGroup()));
    if (cache != null) {
      cache.open(UnregisteredMetricsGroup.createCacheMetricGroup());
    }
  }

  private UserDefinedFunction functionOf(LookupTableSource.LookupRuntimeProvider provider) {
    if (provider instanceof PartialCachingLookupProvider) {
      cache = ((PartialCachingLookupProvider) provider).getCache();
    } else if (provider instanceof PartialCachingAsyncLookupProvider) {
      cache = ((PartialCachingAsyncLookupProvider) provider).getCache();
    }
    if (provider instanceof AsyncLookupFunctionProvider) {
      return ((AsyncLookupFunctionProvider) provider).createAsyncLookupFunction();
    }
    if (provider instanceof LookupFunctionProvider && !(provider instanceof FullCachingLookupProvider)) {
      return ((LookupFunctionProvider) provider).createLookupFunction();
    }
    throw new Failure(Failure.UNSUPPORTED,
                      "a lookup with a full cache, or through a TableFunctionProvider, is not supported",
                      "a LookupFunction or an AsyncLookupFunction is, with a partial cache or none");
  }

  @Override
  void take(Step step, WireIn request, WireOut reply) throws Exception {
    boolean retriesMisses = request.flag();
    RowsIn rows = new RowsIn(request, keys, keys);
    Map<RowData, CompletableFuture<Collection<RowData>>> asked = new HashMap<>();
    List<CompletableFuture<Collection<RowData>>> answers = new ArrayList<>();
    for (int row = 0; row < rows.count + MOST_UNDER_WAY; row++) {
      opening.progress.step();
      if (row >= MOST_UNDER_WAY) {
        await(answers.get(row - MOST_UNDER_WAY)).forEach(found::add);
        reply.varint(found.rows());
      }
      if (row < rows.count) {
        GenericRowData key = rows.get(row);
        if (!asked.containsKey(key)) {
          asked.put(key, ask(key, retriesMisses));
        }
        answers.add(asked.get(key));
      }
    }
    found.moveTo(reply);
  }

  private CompletableFuture<Collection<RowData>> ask(GenericRowData key, boolean retriesMisses) throws IOException {
    if (IntStream.range(0, key.getArity()).anyMatch(key::isNullAt)) {
      return CompletableFuture.completedFuture(List.of());
    }
    Collection<RowData> cached = cache == null ? null : cache.getIfPresent(key);
    if (cached != null && !(retriesMisses && cached.isEmpty())) {
      return CompletableFuture.completedFuture(cached);
    }
    CompletableFuture<Collection<RowData>> answer = function instanceof LookupFunction
        ? CompletableFuture.completedFuture(((LookupFunction) function).lookup(key))
        : ((AsyncLookupFunction) function).asyncLookup(key);
    return answer.thenApply(given -> keep(key, given));
  }

  /** A function may reuse its rows, and may answer on any thread. */
  private synchronized Collection<RowData> keep(RowData key, Collection<RowData> given) {
    Collection<RowData> copies =
        given == null ? List.of() : given.stream().map(serializer::copy).collect(Collectors.toList());
    if (cache != null) {
      cache.put(key, copies);
    }
    return copies;
  }

  private static Collection<RowData> await(CompletableFuture<Collection<RowData>> answer) throws InterruptedException {
    try {
      return answer.get();
    } catch (ExecutionException failed) {
      throw Failure.ofConnector(failed.getCause());
    }
  }

  @Override
  public void close() throws Exception {
    function.close();
    if (cache != null) {
      cache.close();
    }
  }
}
