// Package skew shifts the wall clock of a program that imports it, on Linux on amd64.
//
// Go reads the clock through the kernel's vDSO, where libfaketime cannot reach, and a time namespace shifts only the
// monotonic clock. So this puts a function of its own between the runtime and the vDSO.
package skew

// File has the shift in seconds, as a little-endian int64. It lies beside the program.
const File = "clock-skew"
