// Two threads wait for a monitor that the main thread holds: one at a synchronized block, on line 8, and one at the
// entry of a synchronized method.
public class Monitors {
  static volatile long sink;

  static void inBlock() {
    sink++;
    synchronized (Monitors.class) {
      sink++;
    }
  }

  static synchronized void inMethod() {
    sink++;
  }

  public static void main(String[] arguments) throws InterruptedException {
    Thread[] threads = {new Thread(Monitors::inBlock), new Thread(Monitors::inMethod)};
    synchronized (Monitors.class) {
      for (Thread thread : threads) {
        thread.start();
        while (thread.getState() != Thread.State.BLOCKED) Thread.sleep(1);
      }
      Thread.sleep(200);
    }
  }
}
