// Spends its time between methods: in prologues, epilogues, adapters, dispatch stubs, barriers and exceptions.
// Method stepN is only ever called by step(N-1). The test chooses how each is compiled.
public class ShortCalls {
  static final RuntimeException THROWN = new RuntimeException();
  static final Step[] STEPS = {new First(), new Second(), new Third()};
  static final Object[] OBJECTS = new Object[64];
  static long sink;

  interface Step {
    void step3(int round);
  }

  abstract static class Base implements Step {
    abstract void step5(int round);
  }

  static class First extends Base {
    public void step3(int round) { step4(round, 1, 2, 3, 4, 5, 6, 7, 8.0); }
    void step5(int round) { step6(round); }
  }

  static class Second extends Base {
    public void step3(int round) { step4(round, 2, 2, 3, 4, 5, 6, 7, 8.0); }
    void step5(int round) { step6(round + 1); }
  }

  static class Third extends Base {
    public void step3(int round) { step4(round, 3, 2, 3, 4, 5, 6, 7, 8.0); }
    void step5(int round) { step6(round + 2); }
  }

  static void step1(int round) {
    try {
      step2(round);
    } catch (RuntimeException thrown) {
      sink++;
    }
  }

  static void step2(int round) {
    STEPS[round % 3].step3(round);
  }

  static void step4(int round, int a, long b, int c, long d, int e, int f, int g, double h) {
    ((Base) STEPS[(round + a) % 3]).step5(round);
  }

  static void step6(int round) {
    OBJECTS[round & 63] = new int[round & 7];
    if (OBJECTS[round & 31] instanceof Step) sink++;
    step7(round);
  }

  static synchronized void step7(int round) {
    System.arraycopy(OBJECTS, 0, OBJECTS, 8, round & 15);
    if (round % 101 == 0) throw THROWN;
  }

  public static void main(String[] arguments) {
    java.lang.management.ThreadMXBean threads = java.lang.management.ManagementFactory.getThreadMXBean();
    long end = threads.getCurrentThreadCpuTime() + Long.parseLong(arguments[0]) * 1_000_000;
    while (threads.getCurrentThreadCpuTime() < end)
      for (int round = 0; round < 20_000; round++) step1(round);
  }
}
