package millrace.helper;

/** What the engine has opened on a channel: a call of a function, or a part of a connector or a format. */
interface Served {
  ClassLoader loader();

  void answer(WireIn request, WireOut reply) throws Exception;

  /** Comes when the channel ends. */
  default void close() throws Exception {}
}
