package millrace.helper;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Tells the engine which split each row of a batch has come from, so that each has a watermark of its own. While a
 * reader has no such split, one stands in for the whole reader, and holds event time back until more come.
 */
final class SplitRuns {
  private static final int NONE = -1;

  private final Map<String, Integer> open = new HashMap<>();
  private final List<Integer> newlyFinished = new ArrayList<>();
  /** Each split is followed by the row before which its run ends. */
  private final List<Integer> runs = new ArrayList<>();
  private boolean followsSplits;
  private int count = 1;
  private int whole;
  private int current = NONE;

  SplitRuns(boolean followsSplits) {
    this.followsSplits = followsSplits;
  }

  void open(String split) {
    if (followsSplits && open.putIfAbsent(split, count) == null) {
      count++;
      if (whole != NONE) {
        newlyFinished.add(whole);
        whole = NONE;
      }
    }
  }

  void release(String split) {
    Integer number = open.remove(split);
    if (number != null) {
      newlyFinished.add(number);
      whole = open.isEmpty() ? count++ : NONE;
    }
  }

  /** Takes a row's place in the batch, and its split or null. A reader that names no split has one watermark. */
  void noteRow(int row, String split) {
    if (followsSplits && split == null) {
      followsSplits = false;
      List.copyOf(open.keySet()).forEach(this::release);
    }
    if (followsSplits) {
      open(split);
    }
    int number = followsSplits ? open.get(split) : whole;
    if (number != current) {
      endRun(row);
      current = number;
    }
  }

  private void endRun(int row) {
    if (current != NONE) {
      runs.addAll(List.of(current, row));
    }
    current = NONE;
  }

  void moveTo(int rows, WireOut reply) {
    endRun(rows);
    reply.varint(runs.size() / 2);
    runs.forEach(reply::varint);
    reply.varint(count);
    reply.varint(newlyFinished.size());
    newlyFinished.forEach(reply::varint);
    runs.clear();
    newlyFinished.clear();
  }
}
