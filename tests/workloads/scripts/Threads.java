// With "sleep", prints a line once its main thread is asleep. With "virtual", spins on a virtual thread.
public class Threads {
  static volatile long sink;

  static void nap() throws InterruptedException {
    Thread.sleep(600_000);
  }

  static void spin() {
    for (int i = 0; i < 60_000_000; i++) sink += i;
  }

  static void beforeYield() {
    spin();
  }

  static void afterYield() {
    spin();
  }

  static void descend(int depth) {
    if (depth > 0) {
      descend(depth - 1);
      return;
    }
    beforeYield();
    java.util.concurrent.locks.LockSupport.parkNanos(10_000_000);
    afterYield();
  }

  static void onVirtualThread() {
    descend(20);
  }

  public static void main(String[] arguments) throws Exception {
    if (arguments[0].equals("virtual")) {
      Runnable task = Threads::onVirtualThread;
      ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
      return;
    }
    Thread main = Thread.currentThread();
    new Thread(() -> {
      while (main.getState() != Thread.State.TIMED_WAITING) Thread.yield();
      java.util.concurrent.locks.LockSupport.parkNanos(100_000_000);
      System.out.println("asleep");
    }).start();
    nap();
  }
}
