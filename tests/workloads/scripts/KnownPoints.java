// Spins at points whose stack traces it prints, root first, as "class.method|file|line;...".
// Its argument is the library that is built from java_calls_back.c.
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;

public class KnownPoints {
  static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
  static volatile long sink;
  static boolean armed;

  // The test keeps this from being inlined, so that its callers are compiled without knowing when it spins.
  static void point() {
    if (!armed) return;
    StackTraceElement[] trace = new Throwable().getStackTrace();
    StringBuilder text = new StringBuilder();
    for (int i = trace.length - 1; i > 0; i--) {
      text.append(trace[i].getClassName().split("/")[0]).append('.').append(trace[i].getMethodName()).append('|');
      // Java 8 makes up a file and a line for a method that has none.
      boolean hasFile = trace[i].getFileName() != null && !trace[i].getFileName().equals("<Unknown>");
      text.append(hasFile ? trace[i].getFileName() : "").append('|');
      text.append(trace[i].getLineNumber() < 1_000_000 ? Math.max(trace[i].getLineNumber(), 0) : 0).append(i > 1 ? ";" : "");
    }
    System.out.println(text);
    spin();
  }

  static void spin() {
    for (long end = THREADS.getCurrentThreadCpuTime() + 40_000_000; THREADS.getCurrentThreadCpuTime() < end; )
      for (int i = 0; i < 20_000; i++) sink += i;
  }

  // With -Xbatch, the second round is in the first compiler's code and the third in the second's.
  static void inEveryTier(Runnable task) {
    for (int calls : new int[] {0, 500, 20_000}) {
      armed = false;
      for (int i = 0; i < calls; i++) task.run();
      armed = true;
      if (calls == 0) task.run();
      else if (calls == 500) task.run();
      else task.run();
    }
  }

  static void outer() {
    middle(1, "two", new long[0][]);
  }

  static void middle(int number, String text, long[][] array) {
    // More than seven lines from one statement to the next take the long form of an entry in the table of lines.
    sink++;
    //
    //
    //
    //
    //
    //
    //
    //
    größe𝔁();
  }

  static void größe𝔁() {
    point();
  }

  static int recurse(int depth) {
    if (depth > 0) return recurse(depth - 1) + 1;
    point();
    return 0;
  }

  static native void callsBack();

  static void atCallback() {
    point();
  }

  public static void byReflection() {
    point();
  }

  static void inLongLoop() {
    for (int i = 0; i <= 200_000; i++) {
      armed = i == 200_000;
      point();
    }
  }

  static class Base {
    void run() {}
  }

  static class Late extends Base {
    @Override
    void run() {}
  }

  static Base base = new Base();

  // Loading a second class makes the JVM give up the code of this frame's callers while they are on the stack.
  static void deoptimize() {
    if (armed && ++armedCalls == 3) sink += newInstance("KnownPoints$Late").hashCode();
    point();
  }

  static int armedCalls;

  static void assumesOneClass() {
    base.run();
    deoptimize();
    base.run();
  }

  static Object newInstance(String name) {
    try {
      return Class.forName(name).getDeclaredConstructor().newInstance();
    } catch (ReflectiveOperationException error) {
      throw new AssertionError(error);
    }
  }

  static class Initialized {
    static {
      point();
    }
  }

  public static void main(String[] arguments) throws Throwable {
    System.load(arguments[0]);
    inEveryTier(KnownPoints::outer);
    inEveryTier(() -> recurse(40));
    inEveryTier(KnownPoints::callsBack);
    inEveryTier(KnownPoints::assumesOneClass);
    inEveryTier(() -> Arrays.asList(1).stream().map(each -> each + 1).forEach(each -> point()));
    inLongLoop();
    System.gc();
    recurse(700);
    new Initialized();
    KnownPoints.class.getMethod("byReflection").invoke(null);
    MethodHandles.lookup().findStatic(KnownPoints.class, "outer", MethodType.methodType(void.class)).invokeExact();
    Thread thread = new Thread(KnownPoints::outer);
    thread.start();
    thread.join();
  }
}
