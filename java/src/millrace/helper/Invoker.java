package millrace.helper;

/** Calls one method of a function. It is public for the classes that Invokers compiles. */
public interface Invoker {
  /** `first` is the accumulator or the future of a method that takes one. A void method gives null. */
  Object call(Object function, Object first, Object[] arguments) throws Throwable;
}
