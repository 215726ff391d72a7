// Defines, runs and drops one class after another, so that each takes the memory and the code of those before it.
// All have the same size. Class MadeN has the methods callerN and calleeN, and is run by even or by odd.
import java.io.InputStream;
import java.nio.charset.StandardCharsets;

public class Unloading {
  static class Loader extends ClassLoader {
    Runnable make(String template, int number) throws ReflectiveOperationException {
      byte[] bytes = template.replace("00000", String.format("%05d", number)).getBytes(StandardCharsets.ISO_8859_1);
      return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
    }
  }

  public static class Made00000 implements Runnable {
    long sum;

    void callee00000() {
      for (int i = 0; i < 100; i++) sum += sum >> 3 ^ i;
    }

    void caller00000() {
      callee00000();
    }

    public void run() {
      for (int i = 0; i < 20_000; i++) caller00000();
    }
  }

  static void even(Runnable made) {
    made.run();
  }

  static void odd(Runnable made) {
    made.run();
  }

  public static void main(String[] arguments) throws Exception {
    String template;
    try (InputStream file = Unloading.class.getResourceAsStream("Unloading$Made00000.class")) {
      template = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
    }
    System.out.println("ready");
    for (int number = 1; ; number = number % 99_998 + 1) {
      if (number % 2 == 0) even(new Loader().make(template, number));
      else odd(new Loader().make(template, number));
      System.gc();
    }
  }
}
