#include "textflag.h"

TEXT ·divert(SB), NOSPLIT, $0-0
	MOVQ runtime·vdsoClockgettimeSym(SB), AX
	MOVQ AX, ·kernel(SB)
	LEAQ ·clockGettime(SB), AX
	MOVQ AX, runtime·vdsoClockgettimeSym(SB)
	RET

// It is called as C would be: DI has the clock's ID, and SI points to the result.
TEXT ·clockGettime(SB), NOSPLIT|NOFRAME, $0-0
	PUSHQ DI
	PUSHQ SI
	PUSHQ SI // keeps the stack aligned
	MOVQ  ·kernel(SB), AX
	CALL  AX
	POPQ  SI
	POPQ  SI
	POPQ  DI
	TESTL DI, DI // CLOCK_REALTIME is 0
	JNZ   done
	MOVQ  ·seconds(SB), CX
	MOVQ  (CX), CX
	ADDQ  CX, (SI)

done:
	RET
