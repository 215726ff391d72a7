// Spends time in a leaf without a frame, in the vDSO, on the system's stack, in growing a stack, in C, and in Go
// called from C.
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

//go:noinline
func descends(depth int) uint64 {
	var room [200]uint64
	room[sink%200] = sink
	if depth > 0 {
		return descends(depth-1) + room[depth%200]
	}
	return 0
}

// The stack of a new goroutine moves while C's frames point into it.
//
//export backInGo
func backInGo() {
	sink += descends(20)
	callsLeaf()
}

func inNewGoroutine(work func()) func() {
	return func() {
		done := make(chan bool)
		go func() { work(); done <- true }()
		<-done
	}
}

//go:noinline
func growsStack() { sink += descends(100) }

func main() {
	for _, work := range []func(){callsLeaf, readsClock, allocates, inNewGoroutine(growsStack), inNewGoroutine(callsC)} {
		for end := time.Now().Add(300 * time.Millisecond); time.Now().Before(end); {
			work()
		}
	}
}
