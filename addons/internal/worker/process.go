package worker

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
)

const (
	// maxReplyBytes bounds what the manager takes from a job.
	maxReplyBytes = 16 << 20
	// maxStderrBytes is enough for the start of a crash's stack.
	maxStderrBytes = 16 << 10
)

// process is the manager's end of one worker.
type process struct {
	command *exec.Cmd
	jobs    chan request
	replies chan []byte
	// exited is closed once the process has been reaped. stderr may be read from then on.
	exited chan struct{}
	stderr head

	// running is nil between jobs.
	running atomic.Pointer[run]
	// memory is the last reading, in bytes.
	memory atomic.Int64
	// yielded means that its priority has been lowered, which cannot be taken back.
	yielded bool
	// idle ends a worker that has had no job for a while.
	idle *time.Timer
}

type request struct {
	kind        string
	input, blob []byte
}

func startProcess(memoryLimit int64) (*process, error) {
	// On Linux this is the running program, even if its file has been replaced.
	program := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		program = os.Args[0]
	}
	p := &process{command: exec.Command(program, Flag), jobs: make(chan request), replies: make(chan []byte, 1), exited: make(chan struct{})} //nolint:gosec,noctx // It is this program, and outlives any one job.
	// Helm names its field manager after the program.
	p.command.Args[0] = os.Args[0]
	// Nothing is inherited. The collector works harder near the limit, so that garbage does not count against a job.
	p.command.Env = []string{"GOMAXPROCS=1", "GOGC=200", fmt.Sprint("GOMEMLIMIT=", memoryLimit/4*3)}
	p.command.Stderr = &p.stderr
	stdin, errIn := p.command.StdinPipe()
	stdout, errOut := p.command.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return nil, fmt.Errorf("starting a worker: %w", err)
	}
	if err := p.command.Start(); err != nil {
		return nil, fmt.Errorf("starting a worker: %w", err)
	}
	server := &http.Server{Handler: p, Protocols: onlyHTTP2(), ErrorLog: log.New(io.Discard, "", 0)} //nolint:gosec // Its one client is a child process.
	// This returns as soon as the one connection has been accepted.
	_ = server.Serve(&once{&pipe{reader: stdout, writer: stdin}})
	go func() {
		defer close(p.exited)
		// ProcessState says how it ended.
		_ = p.command.Wait()
	}()
	return p, nil
}

func (p *process) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch running := p.running.Load(); {
	case r.URL.Path == nextPath:
		p.next(w, r)
	case running == nil:
		w.WriteHeader(http.StatusGone)
	case r.URL.Path != commitPath:
		running.forward(w, r)
	case !running.commit():
		w.WriteHeader(http.StatusGone)
	}
}

// next takes a reply, of which a new worker has none, and waits for another job.
func (p *process) next(w http.ResponseWriter, r *http.Request) {
	answer, err := io.ReadAll(io.LimitReader(r.Body, maxReplyBytes+1))
	if err != nil {
		return
	}
	if len(answer) > 0 {
		p.replies <- answer
	}
	select {
	case job := <-p.jobs:
		w.Header().Set(kindHeader, job.kind)
		// A worker that does not get all of it exits, which its job notices.
		_, _ = (&net.Buffers{job.input, []byte("\n"), job.blob}).WriteTo(w)
	case <-p.exited:
	}
}

// kill returns once the process has gone.
func (p *process) kill() {
	// It fails only if the process has ended already.
	_ = p.command.Process.Kill()
	<-p.exited
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// memoryOf returns the bytes that a process has of its own: pages of the program's file are shared, and can be dropped.
// It is zero where there is no /proc, and for a process that has ended. It is asked so often that procfs would be too slow.
func memoryOf(pid int) int64 {
	const resident, shared = 1, 2
	data, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/statm")
	fields := strings.Fields(string(data))
	if err != nil || len(fields) <= shared {
		return 0
	}
	// The kernel writes numbers.
	all, _ := strconv.ParseInt(fields[resident], 10, 64)
	notOwn, _ := strconv.ParseInt(fields[shared], 10, 64)
	return (all - notOwn) * int64(os.Getpagesize())
}

// cpuOf returns the CPU time that a process has used, or zero as memoryOf does.
func cpuOf(pid int) time.Duration {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	stat, err := proc.Stat()
	if err != nil {
		return 0
	}
	return time.Duration(stat.CPUTime() * float64(time.Second))
}

// head keeps the start of what is written to it.
type head struct{ data []byte }

func (h *head) Write(p []byte) (int, error) {
	h.data = append(h.data, p[:min(len(p), maxStderrBytes-len(h.data))]...)
	return len(p), nil
}
