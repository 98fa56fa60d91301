package worker

import (
	"os"
	"strconv"
	"syscall"
)

// yieldingNice leaves a worker about a tenth of the CPU time that each of the manager's threads gets, when both want it.
const yieldingNice = 10

// lowerPriority goes through a process's threads, since Linux keeps a priority for each. Later ones inherit it.
func lowerPriority(pid int) {
	// Both calls fail only for what has ended.
	threads, _ := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/task")
	for _, thread := range threads {
		if id, err := strconv.Atoi(thread.Name()); err == nil {
			_ = syscall.Setpriority(syscall.PRIO_PROCESS, id, yieldingNice)
		}
	}
}
