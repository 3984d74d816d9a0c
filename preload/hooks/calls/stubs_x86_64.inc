/* The instructions of stubs.S. */
	.set stub_bytes, 16

.macro stub_code number
	endbr64
	.byte 0x68		/* push, always with a four-byte operand */
	.long \number
	.cfi_adjust_cfa_offset 8
	call gp_call_dispatch
	pop %rcx
	.cfi_adjust_cfa_offset -8
	ret
.endm

.macro routed_code route
	endbr64
	mov (%rsp), %rcx
	sub $24, %rsp
	.cfi_adjust_cfa_offset 24
	mov %rdi, (%rsp)
	mov %rsi, 8(%rsp)
	mov %rdx, 16(%rsp)
	call \route
	mov %rdx, %r11
	mov (%rsp), %rdi
	mov 8(%rsp), %rsi
	mov 16(%rsp), %rdx
	add $24, %rsp
	.cfi_adjust_cfa_offset -24
	test %r11, %r11
	jz 1f
	jmp *%r11
1:	ret
.endm
