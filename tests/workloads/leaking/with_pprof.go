// Built with sites.go, it writes Go's own profile as it exits. Without it, the linker turns Go's sampling off.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
)

func init() {
	atExit = func() {
		runtime.GC()
		file, _ := os.Create("p.pb.gz")
		pprof.Lookup("allocs").WriteTo(file, 0)
		file.Close()
	}
}
