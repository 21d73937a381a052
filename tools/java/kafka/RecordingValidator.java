import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerExtensionsValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.internals.secured.BasicOAuthBearerToken;

/**
 * Lets any OAUTHBEARER token into a broker, and appends it with its extensions to the file that the JAAS option
 * {@code record} names. A test then judges what only a cloud's own brokers could.
 */
public class RecordingValidator implements AuthenticateCallbackHandler {
  private Path record;

  @Override
  public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> logins) {
    record
    = Path.of((String) logins.get(0).getOptions().get("record"));
  }

  @Override
  public void handle(Callback[] callbacks) throws IOException {
    for (Callback callback : callbacks) {
      if (callback instanceof OAuthBearerValidatorCallback login) {
        long inAnHour = System.currentTimeMillis() + 3_600_000;
        login.token(new BasicOAuthBearerToken(login.tokenValue(), Set.of(), inAnHour, "anyone", null));
      } else if (callback instanceof OAuthBearerExtensionsValidatorCallback extensions) {
        String line = extensions.token().value() + " " + extensions.inputExtensions().map() + "\n";
        Files.writeString(record, line, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
      }
    }
  }

  @Override
  public void close() {}
}
