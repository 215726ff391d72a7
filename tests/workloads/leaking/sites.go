// Five functions allocate 40%, 25%, 17%, 11% and 7% of the bytes, in a random order. It makes the file `ready` when it
// begins, and prints the time and its count of allocations every 20 ms or so.
package main

import (
	"fmt"
	"math/rand"
	"os"
	"strconv"
	"syscall"
	"unsafe"
)

var (
	kept     []byte
	pointers []*int
	sum      uint64
	atExit   = func() {}
)

// Each of these takes 128 bytes.

//go:noinline
func first() { kept = make([]byte, 128) }

//go:noinline
func second() { pointers = make([]*int, 16) }

//go:noinline
func third() { kept = new([128]byte)[:] }

//go:noinline
func fourth() { kept = append([]byte(nil), kept[:128]...) }

//go:noinline
func fifth() { kept = make([]byte, 120, 128) }

func seconds() float64 {
	var time syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, 1, uintptr(unsafe.Pointer(&time)), 0)
	return float64(time.Nano()) / 1e9
}

func main() {
	limit := 1 << 62
	if len(os.Args) > 1 {
		limit, _ = strconv.Atoi(os.Args[1])
	}
	random := rand.New(rand.NewSource(1))
	first()
	os.WriteFile("ready", nil, 0o644)
	printed := 0.0
	for count := 0; count < limit; count++ {
		switch draw := random.Intn(100); {
		case draw < 40:
			first()
		case draw < 65:
			second()
		case draw < 82:
			third()
		case draw < 93:
			fourth()
		default:
			fifth()
		}
		for i := 0; i < 30; i++ {
			sum += random.Uint64()
		}
		if count%4096 == 0 && seconds()-printed >= 0.02 {
			printed = seconds()
			fmt.Printf("%f %d\n", printed, count)
		}
	}
	atExit()
}
