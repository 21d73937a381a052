package millrace.helper;

import java.io.DataInputStream;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.table.api.TableException;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.util.CollectionUtil;

/** A program's one session, which its parent serves on the descriptors 3 and 4. Safe from any thread. */
final class Driver {
  /** In the order of the engine's DriverRequest. */
  enum Request { EXECUTE, HEADER, ROWS, TEXT, CLOSE, AWAIT_JOB, CANCEL_JOB }

  static final Driver OF_PROCESS = new Driver();

  private final Map<String, String> settingsSent = new HashMap<>();
  private final List<String> changedTables = new ArrayList<>();
  private volatile boolean isStopped;
  private OutputStream requests;
  private DataInputStream replies;

  private Driver() {}

  /** First brings the session's settings to these. */
  synchronized SqlResult execute(String statement, Map<String, String> settings) {
    for (String key : Set.copyOf(settingsSent.keySet())) {
      if (!settings.containsKey(key)) {
        new SqlResult(this, "RESET " + Sql.text(key));
        settingsSent.remove(key);
      }
    }
    settings.forEach((key, value) -> {
      if (!value.equals(settingsSent.get(key))) {
        new SqlResult(this, "SET " + Sql.text(key) + " = " + Sql.text(value));
        settingsSent.put(key, value);
      }
    });
    SqlResult result = new SqlResult(this, statement);
    Sql.tableChangedBy(statement).ifPresent(changedTables::add);
    return result;
  }

  /** The first column of a statement that no setting bears on. */
  String[] list(String statement) {
    return CollectionUtil.iteratorToList(new SqlResult(this, statement).collect())
        .stream()
        .map(row -> row.getField(0))
        .toArray(String[] ::new);
  }

  /** With its catalog, as SQL. */
  String currentDatabase() {
    return Sql.name(list("SHOW CURRENT CATALOG")[0]) + "." + Sql.name(list("SHOW CURRENT DATABASE")[0]);
  }

  /** The names of the tables and views that have been dropped or changed, in that order. */
  synchronized List<String> changedTables() {
    return List.copyOf(changedTables);
  }

  /** Whether the parent has stopped serving, as it does on a signal. */
  boolean isStopped() {
    return isStopped;
  }

  /** The subject is a statement's text or number, or a job's id. */
  synchronized WireIn call(Request request, Object subject) {
    WireOut message = new WireOut();
    message.beginSection();
    message.oneByte(request.ordinal());
    if (subject instanceof String) {
      message.text((String) subject);
    } else {
      message.varint((Long) subject);
    }
    message.endSection(0);
    try {
      if (requests == null) {
        requests = new FileOutputStream("/dev/fd/3");
        replies = new DataInputStream(new FileInputStream("/dev/fd/4"));
      }
      requests.write(message.array(), 0, message.size());
      byte[] content = new byte[Integer.reverseBytes(replies.readInt())];
      replies.readFully(content);
      WireIn reply = new WireIn(content);
      if (reply.flag()) {
        String cause = reply.text();
        throw reply.oneByte() == Failure.QUERY ? new ValidationException(cause) : new TableException(cause);
      }
      return reply;
    } catch (IOException gone) {
      isStopped = true;
      throw new TableException("the millrace command has been stopped");
    }
  }
}
