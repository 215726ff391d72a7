// Spends time in a leaf without a frame, in the vDSO, on the system's stack, in C, and in Go called from C.
package main

// void in_c(void);
import "C"

import "time"

var sink uint64
var garbage []byte

//go:noinline
func framelessLeaf(x uint64) uint64 {
	for i := 0; i < 100000; i++ {
		x = x*3 + 1
	}
	return x
}

//go:noinline
func callsLeaf() { sink = framelessLeaf(sink) }

//go:noinline
func readsClock() {
	for i := 0; i < 1000; i++ {
		sink += uint64(time.Now().UnixNano())
	}
}

//go:noinline
func allocates() { garbage = make([]byte, 40000) }

//go:noinline
func callsC() { C.in_c() }

//export backInGo
func backInGo() { callsLeaf() }

func main() {
	for _, work := range []func(){callsLeaf, readsClock, allocates, callsC} {
		for end := time.Now().Add(400 * time.Millisecond); time.Now().Before(end); {
			work()
		}
	}
}
