// Spins in outer > middle > inner. The compiler inlines middle.
package main

//go:noinline
func inner(n int) int {
	sum := 0
	for i := 0; i < n; i++ {
		sum += i ^ sum
	}
	return sum
}

func middle(n int) int {
	return inner(n) + 1
}

//go:noinline
func outer(n int) int {
	return middle(n) + 1
}

func main() {
	sum := 0
	for i := 0; i < 400; i++ {
		sum += outer(1000000)
	}
	println(sum)
}
