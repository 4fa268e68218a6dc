//go:build !purego

#include "textflag.h"

TEXT ·copyLines(SB), NOSPLIT, $0-32
	MOVD dst+0(FP), R0
	MOVD src+8(FP), R1
	MOVD n+16(FP), R2
	MOVD ahead+24(FP), R3

loop:
	PRFM   (R3), PLDL1KEEP
	VLD1.P 64(R1), [V0.B16, V1.B16, V2.B16, V3.B16]
	VST1.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0)
	ADD    $64, R3
	SUBS   $64, R2
	BGT    loop
	RET

// Go's assembler has no STNP, so its two uses are given as words.
TEXT ·streamLines(SB), NOSPLIT, $0-32
	MOVD dst+0(FP), R0
	MOVD src+8(FP), R1
	MOVD n+16(FP), R2
	MOVD ahead+24(FP), R3

loop:
	PRFM   (R3), PLDL1STRM
	VLD1.P 64(R1), [V0.B16, V1.B16, V2.B16, V3.B16]
	WORD   $0xac000400                              // stnp q0, q1, [x0]
	WORD   $0xac010c02                              // stnp q2, q3, [x0, #32]
	ADD    $64, R0
	ADD    $64, R3
	SUBS   $64, R2
	BGT    loop
	RET

TEXT ·fence(SB), NOSPLIT, $0-0
	DMB $0xb // ISH
	RET
