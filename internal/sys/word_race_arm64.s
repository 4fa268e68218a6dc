//go:build race

#include "textflag.h"

TEXT ·compareAndSwap32(SB), NOSPLIT, $0-17
	MOVD  at+0(FP), R0
	MOVWU old+8(FP), R1
	MOVWU value+12(FP), R2

again:
	LDAXRW (R0), R3
	CMPW   R1, R3
	BNE    done
	STLXRW R2, (R0), R3
	CBNZW  R3, again

done:
	CSET EQ, R0
	MOVB R0, ret+16(FP)
	RET

TEXT ·compareAndSwap64(SB), NOSPLIT, $0-25
	MOVD at+0(FP), R0
	MOVD old+8(FP), R1
	MOVD value+16(FP), R2

again:
	LDAXR (R0), R3
	CMP   R1, R3
	BNE   done
	STLXR R2, (R0), R3
	CBNZW R3, again

done:
	CSET EQ, R0
	MOVB R0, ret+24(FP)
	RET
