// Five methods allocate 40%, 25%, 17%, 11% and 7% of the bytes, in a random order. It makes the file `ready` when it
// begins, and prints the time and its count of allocations every 20 ms or so.
import java.io.File;
import java.util.SplittableRandom;

public class Sites {
  static class Order {
    long a, b, c, d, e, f, g, h, i, j, k, l, m, n;
  }

  static volatile Object kept;
  static volatile long sum;

  // Each of these takes 128 bytes.
  static void first() { kept = new byte[112]; }
  static void second() { kept = new Order(); }
  static void third() { kept = new long[14]; }
  static void fourth() { kept = new String[28]; }
  static void fifth() { kept = new int[28]; }

  static void step(SplittableRandom random) {
    int draw = random.nextInt(100);
    if (draw < 40) first();
    else if (draw < 65) second();
    else if (draw < 82) third();
    else if (draw < 93) fourth();
    else fifth();
    long work = 0;
    for (int i = 0; i < 60; i++) work += random.nextLong();
    sum = work;
  }

  public static void main(String[] arguments) throws Exception {
    SplittableRandom random = new SplittableRandom(1);
    long limit = arguments.length > 0 ? Long.parseLong(arguments[0]) : Long.MAX_VALUE;
    new File("ready").createNewFile();
    long printed = 0;
    for (long count = 0; count < limit; count++) {
      step(random);
      if (count % 4096 != 0 || System.nanoTime() - printed < 20_000_000) continue;
      printed = System.nanoTime();
      System.out.println(printed / 1e9 + " " + count);
    }
  }
}
