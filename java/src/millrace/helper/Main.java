package millrace.helper;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * The process that runs a job's Java functions, or tells the planner about them. The engine starts it on a folder, and
 * writes the number of each new channel to its standard input. docs/contributing/helper-protocol.md has the messages.
 */
public final class Main {
  private static final long MILLIS_TO_CLOSE = 4000;

  private Main() {}

  public static void main(String[] arguments) throws IOException, InterruptedException {
    var numbers = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.US_ASCII));
    System.setIn(InputStream.nullInputStream());
    System.setOut(System.err);
    System.getProperties().putIfAbsent("org.slf4j.simpleLogger.log.org.apache", "warn");
    System.getProperties().putIfAbsent("org.slf4j.simpleLogger.showThreadName", "false");

    Setup setup = new Setup(Path.of(arguments[0]));
    UserCode code = new UserCode(setup);
    List<Channel> channels = new CopyOnWriteArrayList<>();
    Reporter.start(channels, setup.number("call-timeout"));
    for (String number = numbers.readLine(); number != null; number = numbers.readLine()) {
      Channel channel = new Channel(number, setup, code);
      channels.add(channel);
      channel.start();
    }
    long deadline = System.currentTimeMillis() + MILLIS_TO_CLOSE;
    channels.forEach(channel -> channel.progress().stop());
    for (Channel channel : channels) {
      channel.join(Math.max(deadline - System.currentTimeMillis(), 1));
    }
    System.exit(0);
  }
}
