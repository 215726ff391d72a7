// Spends its time behind a call through an interface, in a function that is too large to inline unless it is hot.
package main

type step interface{ apply(uint64) uint64 }

type hot struct{ salt, more uint64 }
type cold struct{}

// The compiler sees a call only in the samples of its callee's own code.
func (h hot) apply(value uint64) uint64 { return mix(value*value*value + h.salt) % (value | 1<<63) }
func (cold) apply(value uint64) uint64  { return value + 1 }

func mix(value uint64) uint64 {
	value = value*value*value + value>>3 + value>>5 + value>>7 + value>>9
	value = value*value*value + value>>3 + value>>5 + value>>7 + value>>9
	value = value*value*value + value>>3 + value>>5 + value>>7 + value>>9
	value = value*value*value + value>>3 + value>>5 + value>>7 + value>>9
	return value
}

//go:noinline
func drive(each step, value uint64) uint64 {
	for i := 0; i < 20_000_000; i++ {
		value = each.apply(value)
	}
	return value
}

var steps = []step{hot{1, 2}, cold{}}

func main() { println(drive(steps[0], 1)) }
