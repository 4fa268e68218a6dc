//go:build !purego

#include "textflag.h"

#define LINES(STORE) \
	XORL       AX, AX             \
loop:                                 \
	PREFETCHT0 (DX)(AX*1)         \
	VMOVDQU    (SI)(AX*1), Y0     \
	VMOVDQU    32(SI)(AX*1), Y1   \
	STORE      Y0, (DI)(AX*1)     \
	STORE      Y1, 32(DI)(AX*1)   \
	ADDQ       $64, AX            \
	CMPQ       AX, CX             \
	JLT        loop               \
	VZEROUPPER

TEXT ·copyLines(SB), NOSPLIT, $0-32
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	MOVQ ahead+24(FP), DX
	LINES(VMOVDQU)
	RET

TEXT ·streamLines(SB), NOSPLIT, $0-32
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	MOVQ ahead+24(FP), DX
	LINES(VMOVNTDQ)
	RET

TEXT ·fence(SB), NOSPLIT, $0-0
	SFENCE
	RET
