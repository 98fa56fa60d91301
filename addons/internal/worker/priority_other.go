//go:build !linux

package worker

// lowerPriority does nothing where a job's cost cannot be read either.
func lowerPriority(int) {}
