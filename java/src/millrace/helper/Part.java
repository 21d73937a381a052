package millrace.helper;

/** A part of a connector or a format, which the engine drives step by step. */
abstract class Part implements Served {
  /** In the order of the engine's JarPart::Step. */
  enum Step { ROWS, MESSAGE, TICK, SNAPSHOT, COMPLETE, END }

  final Opening opening;

  Part(Opening opening) {
    this.opening = opening;
  }

  abstract void take(Step step, WireIn request, WireOut reply) throws Exception;

  @Override
  public ClassLoader loader() {
    return opening.table.loader;
  }

  @Override
  public final void answer(WireIn request, WireOut reply) {
    try {
      take(Step.values()[request.oneByte()], request, reply);
    } catch (Exception thrown) {
      throw Failure.ofConnector(thrown);
    }
  }
}
