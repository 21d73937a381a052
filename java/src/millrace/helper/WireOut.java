package millrace.helper;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** Growable bytes, with numbers in the engine's order. */
final class WireOut {
  private static final VarHandle INTS = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);
  private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

  private byte[] bytes = new byte[64];
  private int size;

  byte[] array() {
    return bytes;
  }

  int size() {
    return size;
  }

  byte[] toArray() {
    return Arrays.copyOf(bytes, size);
  }

  /** A section begins with its length, as four bytes. Returns what endSection takes. */
  int beginSection() {
    return extend(Integer.BYTES);
  }

  void endSection(int start) {
    INTS.set(bytes, start, size - start - Integer.BYTES);
  }

  void clear() {
    size = 0;
  }

  /** Returns where the new bytes begin. It may replace the array. */
  private int extend(int length) {
    int start = size;
    size = Math.addExact(size, length);
    if (size > bytes.length) {
      bytes = Arrays.copyOf(bytes, Math.max(size, 2 * bytes.length));
    }
    return start;
  }

  void oneByte(int value) {
    int start = extend(1);
    bytes[start] = (byte) value;
  }

  void flag(boolean value) {
    oneByte(value ? 1 : 0);
  }

  void int32(int value) {
    int start = extend(Integer.BYTES);
    INTS.set(bytes, start, value);
  }

  void int64(long value) {
    int start = extend(Long.BYTES);
    LONGS.set(bytes, start, value);
  }

  void zeros(int length) {
    int start = extend(length);
    Arrays.fill(bytes, start, size, (byte) 0);
  }

  void varint(long value) {
    long rest = value;
    for (; rest >= 0x80; rest >>>= 7) {
      oneByte((int) rest | 0x80);
    }
    oneByte((int) rest);
  }

  void raw(byte[] source, int length) {
    int start = extend(length);
    System.arraycopy(source, 0, bytes, start, length);
  }

  void sized(byte[] source, int length) {
    varint(length);
    raw(source, length);
  }

  void text(String value) {
    byte[] encoded = value.getBytes(StandardCharsets.UTF_8);
    sized(encoded, encoded.length);
  }
}
