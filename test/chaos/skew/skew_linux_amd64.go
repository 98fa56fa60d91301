package skew

import (
	"os"
	"path/filepath"
	"syscall"
)

//nolint:unused // The assembly reads them.
var (
	// seconds is the mapped file, so a change takes effect at once.
	seconds *byte
	// kernel is the vDSO's own clock_gettime.
	kernel uintptr
)

func divert()

func clockGettime() //nolint:unused // The runtime calls it.

func init() {
	// A worker has its manager's first argument, and so its clock.
	file, err := os.Open(filepath.Join(filepath.Dir(os.Args[0]), File))
	if err != nil {
		return
	}
	defer file.Close()
	mapped, err := syscall.Mmap(int(file.Fd()), 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	seconds = &mapped[0]
	divert()
}
