// Runs one method under twin callers, which are compiled, and deoptimized while they are on the stack.
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;

public class ChangingCallers {
  // Compiled code takes its target for a constant.
  static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 0));
  static final MethodHandle VALUE = SITE.dynamicInvoker();
  static long sum;

  static void leaf(int call) {
    boolean changes = call % 100_003 == 0;
    if (changes) SITE.setTarget(MethodHandles.constant(int.class, call));
    for (int i = changes ? 3_000_000 : 30; i > 0; i--) sum += sum >> 3 ^ i;
  }

  static int left(int call) throws Throwable {
    leaf(call);
    return (int) VALUE.invokeExact();
  }

  static int right(int call) throws Throwable {
    leaf(call);
    return (int) VALUE.invokeExact();
  }

  public static void main(String[] arguments) throws Throwable {
    System.out.println("started");
    for (int call = 0; ; call++) sum += call % 2 == 0 ? left(call) : right(call);
  }
}
