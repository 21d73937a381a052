package millrace.helper;

import java.util.Arrays;

/** What a source's readers and its enumerator tell each other, as a byte and then the content. */
enum SourceMessage {
  /** From a reader. */
  REGISTER,
  REQUEST_SPLIT,
  CHECKPOINT_COMPLETE,
  /** From the enumerator. */
  SPLITS,
  NO_MORE_SPLITS,
  /** In either direction. */
  EVENT;

  byte[] with(byte[] content) {
    byte[] message = new byte[1 + content.length];
    message[0] = (byte) ordinal();
    System.arraycopy(content, 0, message, 1, content.length);
    return message;
  }

  byte[] alone() {
    return with(new byte[0]);
  }

  static SourceMessage kindOf(byte[] message) {
    return values()[message[0]];
  }

  static byte[] contentOf(byte[] message) {
    return Arrays.copyOfRange(message, 1, message.length);
  }
}
