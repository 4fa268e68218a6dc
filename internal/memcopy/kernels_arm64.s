//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define CACHED \
	VST1 [V0.B16, V1.B16, V2.B16, V3.B16], (R0)

// Go's assembler has no STNP. These are stnp q0, q1, [x0] and stnp q2, q3, [x0, #32].
#define STREAMED \
	WORD $0xac000400 \
	WORD $0xac010c02

#define STEPS(STORE) \
next:                                               \
	MOVD   step_dst(R4), R0                         \
	MOVD   step_src(R4), R1                         \
	MOVD   step_size(R4), R2                        \
	MOVD   step_src(R5), R3                         \
line:                                               \
	PRFM   (R3), PLDL1KEEP                          \
	VLD1.P 64(R1), [V0.B16, V1.B16, V2.B16, V3.B16] \
	STORE                                           \
	ADD    $const_line, R0                          \
	ADD    $const_line, R3                          \
	SUBS   $const_line, R2                          \
	BGT    line                                     \
	ADD    $step__size, R4                          \
	ADD    $step__size, R5                          \
	SUBS   $1, R6                                   \
	BGT    next

TEXT ·copySteps(SB), NOSPLIT, $0-24
	MOVD steps+0(FP), R4
	MOVD ahead+8(FP), R5
	MOVD count+16(FP), R6
	STEPS(CACHED)
	RET

TEXT ·streamSteps(SB), NOSPLIT, $0-24
	MOVD steps+0(FP), R4
	MOVD ahead+8(FP), R5
	MOVD count+16(FP), R6
	STEPS(STREAMED)
	RET

TEXT ·fetchEdges(SB), NOSPLIT, $0-16
	MOVD edges+0(FP), R0
	MOVD count+8(FP), R1

next:
	MOVD edge_dst(R0), R2
	PRFM (R2), PSTL1KEEP
	MOVD edge_src(R0), R2
	PRFM (R2), PLDL1KEEP
	ADD  $edge__size, R0
	SUBS $1, R1
	BNE  next
	RET

TEXT ·fence(SB), NOSPLIT, $0-0
	DMB $0xb // ISH
	RET

TEXT ·prefetch(SB), NOSPLIT, $0-8
	MOVD address+0(FP), R0
	PRFM (R0), PLDL1KEEP
	RET

TEXT ·Claim(SB), NOSPLIT, $0-8
	MOVD address+0(FP), R0
	PRFM (R0), PSTL1KEEP
	RET
