// Spins in outer > middle > inner, after calling them often enough to have them compiled.
public class Chain {
  static double inner(int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += Math.sqrt(i);
    return sum;
  }

  static double middle(int n) {
    return inner(n) + 1;
  }

  static double outer(int n) {
    return middle(n) + 1;
  }

  public static void main(String[] arguments) {
    double sum = 0;
    for (int i = 0; i < 50000; i++) sum += outer(1);
    for (int i = 0; i < 500; i++) sum += outer(1000000);
    System.out.println(sum);
  }
}
