package millrace.helper;

import java.io.DataInputStream;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.table.functions.AsyncScalarFunction;
import org.apache.flink.table.functions.UserDefinedFunction;

/**
 * Serves one task, or the planner, until the engine closes the pipes. The thread has the channel's number as its name.
 */
final class Channel extends Thread {
  /** The numbers of the engine's Request. */
  private static final int DESCRIBE = 0;
  private static final int RESOLVE = 1;
  private static final int OPEN = 2;
  private static final int DESCRIBE_TABLE = 5;
  private static final int OPEN_PART = 6;

  private final Setup setup;
  private final UserCode code;
  private final Progress progress = new Progress();
  private final FunctionMetrics metrics = new FunctionMetrics();
  private final Map<List<Object>, Definition> definitions = new HashMap<>();
  private final Map<Integer, Served> served = new TreeMap<>();
  private final Set<UserDefinedFunction> openFunctions = Collections.newSetFromMap(new IdentityHashMap<>());

  Channel(String number, Setup setup, UserCode code) {
    super(number);
    this.setup = setup;
    this.code = code;
  }

  Progress progress() {
    return progress;
  }

  FunctionMetrics metrics() {
    return metrics;
  }

  @Override
  public void run() {
    String pipes = setup.folder.resolve(getName()).toString();
    try (var requests = new DataInputStream(new FileInputStream(pipes + ".requests"));
         var replies = new FileOutputStream(pipes + ".replies")) {
      serve(requests, replies);
    } catch (IOException closed) {
      closeAll();
    }
  }

  /** Ends with an exception when the pipes are closed. */
  private void serve(DataInputStream requests, OutputStream replies) throws IOException {
    byte[] request = new byte[Integer.BYTES];
    WireOut reply = new WireOut();
    while (true) {
      requests.readFully(request, 0, Integer.BYTES);
      int size = new WireIn(request).numbers.getInt(0);
      if (size > request.length) {
        request = new byte[size + size / 4];
      }
      requests.readFully(request, 0, size);
      try {
        beginReply(reply, false);
        progress.begin();
        answer(new WireIn(request), reply);
      } catch (Throwable thrown) {
        beginReply(reply, true);
        Failure.of(thrown, null).writeTo(reply);
      }
      progress.end();
      reply.endSection(0);
      replies.write(reply.array(), 0, reply.size());
    }
  }

  private static void beginReply(WireOut reply, boolean hasFailed) {
    reply.clear();
    reply.beginSection();
    reply.flag(hasFailed);
  }

  private void answer(WireIn request, WireOut reply) throws Exception {
    int kind = request.oneByte();
    if (kind == DESCRIBE) {
      reply.oneByte(readDefinition(request).kind);
    } else if (kind == RESOLVE) {
      readSignature(request).writeTo(reply);
    } else if (kind == OPEN) {
      open(request, reply);
    } else if (kind == DESCRIBE_TABLE) {
      TableDescription.answer(request, reply, setup, useJars(List.of()));
    } else if (kind == OPEN_PART) {
      served.put(request.count(), new Opening(request, setup, useJars(List.of()), progress).open());
    } else {
      Served subject = served.get(request.count());
      setContextClassLoader(subject.loader());
      subject.answer(request, reply);
    }
  }

  private ClassLoader useJars(List<String> ownDigests) throws IOException {
    ClassLoader loader = code.loaderFor(ownDigests);
    setContextClassLoader(loader);
    return loader;
  }

  private Definition readDefinition(WireIn request) throws IOException {
    String symbol = request.text();
    List<String> ownJars = new ArrayList<>();
    for (int count = request.count(); count > 0; count--) {
      ownJars.add(request.text());
    }
    ClassLoader loader = useJars(ownJars);
    return definitions.computeIfAbsent(List.of(symbol, loader), key -> new Definition(symbol, code, loader));
  }

  private Signature readSignature(WireIn request) throws IOException {
    Definition definition = readDefinition(request);
    return new Signature(definition, new CallSite(definition, request));
  }

  private void open(WireIn request, WireOut reply) throws Exception {
    int number = request.count();
    TaskInfo task = setup.taskInfo(request.count(), request.count());
    Signature signature = readSignature(request);
    UserDefinedFunction function = signature.specialize();
    OpenCall call = callOf(signature, function);
    if (!openFunctions.contains(function)) {
      function.open(
          new TaskContext(setup, signature.definition.loader, task, metrics.groupOf(signature.site.getName())));
      openFunctions.add(function);
    }
    served.put(number, call);
    signature.writeTo(reply);
  }

  private OpenCall callOf(Signature signature, UserDefinedFunction function) {
    switch (signature.definition.kind) {
      case Definition.TABLE: return new TableCall(signature, function, progress);
      case Definition.AGGREGATE: return new AggregateCall(signature, function, progress);
      default:
        return function instanceof AsyncScalarFunction ? new AsyncCall(signature, function, progress, setup)
                                                       : new ScalarCall(signature, function, progress);
    }
  }

  private void closeAll() {
    interrupted(); // That was meant for a call.
    served.values().forEach(subject -> closeOne(subject::close));
    openFunctions.forEach(function -> closeOne(function::close));
  }

  private static void closeOne(AutoCloseable closing) {
    try {
      closing.close();
    } catch (Exception thrown) {
      System.err.println("a function or a connector has failed to close: " + Failure.of(thrown, null).getMessage());
    }
  }
}
