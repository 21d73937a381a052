package millrace.takeover;

import java.util.Base64;
import java.util.List;
import java.util.Map;

/** Writes maps, lists, strings, integers, booleans and null as JSON, and bytes as {"bytes": Base64}. */
final class JsonText {
  private JsonText() {}

  static String of(Object value) {
    StringBuilder out = new StringBuilder();
    append(value, out);
    return out.toString();
  }

  private static void append(Object value, StringBuilder out) {
    String separator = "";
    if (value instanceof Map) {
      out.append('{');
      for (Map.Entry<?, ?> member : ((Map<?, ?>) value).entrySet()) {
        append(member.getKey(), out.append(separator));
        append(member.getValue(), out.append(':'));
        separator = ",";
      }
      out.append('}');
    } else if (value instanceof List) {
      out.append('[');
      for (Object item : (List<?>) value) {
        append(item, out.append(separator));
        separator = ",";
      }
      out.append(']');
    } else if (value instanceof byte[]) {
      append(Map.of("bytes", Base64.getEncoder().encodeToString((byte[]) value)), out);
    } else if (value instanceof String) {
      appendString((String) value, out);
    } else {
      out.append(value);
    }
  }

  private static void appendString(String text, StringBuilder out) {
    out.append('"');
    for (char c : text.toCharArray()) {
      if (c < ' ' || c == '"' || c == '\\') {
        out.append(String.format("\\u%04x", (int) c));
      } else {
        out.append(c);
      }
    }
    out.append('"');
  }
}
