//go:build race

#include "textflag.h"

TEXT ·compareAndSwap32(SB), NOSPLIT, $0-17
	MOVQ at+0(FP), BX
	MOVL old+8(FP), AX
	MOVL value+12(FP), CX
	LOCK
	CMPXCHGL CX, (BX)
	SETEQ    ret+16(FP)
	RET

TEXT ·compareAndSwap64(SB), NOSPLIT, $0-25
	MOVQ at+0(FP), BX
	MOVQ old+8(FP), AX
	MOVQ value+16(FP), CX
	LOCK
	CMPXCHGQ CX, (BX)
	SETEQ    ret+24(FP)
	RET
