//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define STEPS(FETCH, STORE) \
next:                               \
	MOVQ       step_dst(R8), DI     \
	MOVQ       step_src(R8), SI     \
	MOVQ       step_size(R8), CX    \
	MOVQ       step_src(R9), DX     \
	XORL       AX, AX               \
line:                               \
	FETCH      (DX)(AX*1)           \
	VMOVDQU    (SI)(AX*1), Y0       \
	VMOVDQU    32(SI)(AX*1), Y1     \
	STORE      Y0, (DI)(AX*1)       \
	STORE      Y1, 32(DI)(AX*1)     \
	ADDQ       $const_line, AX      \
	CMPQ       AX, CX               \
	JLT        line                 \
	ADDQ       $step__size, R8      \
	ADDQ       $step__size, R9      \
	DECQ       R10                  \
	JNZ        next                 \
	VZEROUPPER

TEXT ·copySteps(SB), NOSPLIT, $0-24
	MOVQ steps+0(FP), R8
	MOVQ ahead+8(FP), R9
	MOVQ count+16(FP), R10
	STEPS(PREFETCHT0, VMOVDQU)
	RET

TEXT ·streamSteps(SB), NOSPLIT, $0-24
	MOVQ steps+0(FP), R8
	MOVQ ahead+8(FP), R9
	MOVQ count+16(FP), R10
	STEPS(PREFETCHT0, VMOVNTDQ)
	RET

TEXT ·copyLongSteps(SB), NOSPLIT, $0-24
	MOVQ steps+0(FP), R8
	MOVQ ahead+8(FP), R9
	MOVQ count+16(FP), R10

next:
	MOVQ       step_dst(R8), DI
	MOVQ       step_src(R8), SI
	MOVQ       step_size(R8), CX
	MOVQ       step_src(R9), DX
	PREFETCHT1 (DX)
	REP; MOVSB
	ADDQ       $step__size, R8
	ADDQ       $step__size, R9
	DECQ       R10
	JNZ        next
	RET

TEXT ·streamLongSteps(SB), NOSPLIT, $0-24
	MOVQ steps+0(FP), R8
	MOVQ ahead+8(FP), R9
	MOVQ count+16(FP), R10
	STEPS(PREFETCHT1, VMOVNTDQ)
	RET

TEXT ·cpuid(SB), NOSPLIT, $0-16
	MOVL leaf+0(FP), AX
	XORL CX, CX
	CPUID
	MOVL BX, ebx+8(FP)
	MOVL DX, edx+12(FP)
	RET

TEXT ·fetchEdges(SB), NOSPLIT, $0-16
	MOVQ edges+0(FP), R8
	MOVQ count+8(FP), R10

next:
	MOVQ       edge_dst(R8), AX
	BYTE       $0x0f; BYTE $0x0d; BYTE $0x08 // as in Claim
	MOVQ       edge_src(R8), AX
	PREFETCHT0 (AX)
	ADDQ       $edge__size, R8
	DECQ       R10
	JNZ        next
	RET

TEXT ·fence(SB), NOSPLIT, $0-0
	SFENCE
	RET

TEXT ·prefetch(SB), NOSPLIT, $0-8
	MOVQ       address+0(FP), AX
	PREFETCHT0 (AX)
	RET

// Go's assembler has no PREFETCHW. This is prefetchw (%rax).
TEXT ·Claim(SB), NOSPLIT, $0-8
	MOVQ address+0(FP), AX
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08
	RET
