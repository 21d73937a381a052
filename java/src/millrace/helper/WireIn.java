package millrace.helper;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** Reads a message from its start, and its buffers at any place. */
final class WireIn {
  final byte[] bytes;
  final ByteBuffer numbers;
  private int position;

  WireIn(byte[] bytes) {
    this.bytes = bytes;
    this.numbers = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Returns where the bytes begin that it has passed over. */
  int skip(int length) {
    position += length;
    return position - length;
  }

  int oneByte() {
    return bytes[position++];
  }

  boolean flag() {
    return oneByte() != 0;
  }

  long varint() {
    long value = 0;
    for (int shift = 0;; shift += 7) {
      int next = oneByte();
      value |= (long) (next & 0x7F) << shift;
      if (next >= 0) {
        return value;
      }
    }
  }

  int count() {
    return Math.toIntExact(varint());
  }

  byte[] sized() {
    int start = skip(count());
    return Arrays.copyOfRange(bytes, start, position);
  }

  String text() {
    return new String(sized(), StandardCharsets.UTF_8);
  }
}
