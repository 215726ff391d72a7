// Spins in Outer > Middle > Inner.
using System.Runtime.CompilerServices;

class Chain {
  [MethodImpl(MethodImplOptions.NoInlining)]
  static double Inner(int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += System.Math.Sqrt(i);
    return sum;
  }

  [MethodImpl(MethodImplOptions.NoInlining)]
  static double Middle(int n) => Inner(n) + 1;

  [MethodImpl(MethodImplOptions.NoInlining)]
  static double Outer(int n) => Middle(n) + 1;

  static void Main() {
    for (int i = 0; i < 300; i++) Outer(1000000);
  }
}
