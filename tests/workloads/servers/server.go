// As threaded.py. It also parks $PARKED goroutines, and writes Go's own profile of them to goroutines.txt.
package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime/pprof"
	"strconv"
	"sync"
	"time"
)

var cacheLock sync.Mutex
var sum int

func renderReport(context.Context) {
	for end := time.Now().Add(40 * time.Millisecond); time.Now().Before(end); {
		for i := 0; i < 10000; i++ {
			sum += i % 7
		}
	}
}

func readCache() {
	cacheLock.Lock()
	time.AfterFunc(40*time.Millisecond, cacheLock.Unlock)
	cacheLock.Lock()
	cacheLock.Unlock()
}

func askBackend() {
	reply, err := http.Get("http://127.0.0.1:" + os.Getenv("BACKEND") + "/sleep")
	if err != nil {
		panic(err)
	}
	io.Copy(io.Discard, reply.Body)
	reply.Body.Close()
}

func answer(response http.ResponseWriter, request *http.Request) {
	switch request.URL.Path {
	case "/compute":
		pprof.Do(request.Context(), pprof.Labels("job", "report", "tenant", "acme"), renderReport)
	case "/lock":
		readCache()
	case "/backend":
		askBackend()
	}
	io.WriteString(response, "ok")
}

func awaitEvent(events chan int) { <-events }

func subscribe(events chan int) {
	for {
		awaitEvent(events)
	}
}

func main() {
	parked, _ := strconv.Atoi(os.Getenv("PARKED"))
	for events := make(chan int); parked > 0; parked-- {
		go subscribe(events)
	}
	time.Sleep(50 * time.Millisecond)
	profile, _ := os.Create("goroutines.txt")
	pprof.Lookup("goroutine").WriteTo(profile, 1)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	http.Serve(listener, http.HandlerFunc(answer))
}
