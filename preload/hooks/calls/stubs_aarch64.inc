/* The instructions of stubs.S, and gp_call_with. */
	.set stub_bytes, 32

.macro stub_code number
	bti c
	mov x16, \number
	stp x8, x16, [sp, -32]!
	.cfi_adjust_cfa_offset 32
	str x30, [sp, 24]
	.cfi_offset x30, -8
	bl gp_call_dispatch
	ldr x30, [sp, 24]
	.cfi_restore x30
	add sp, sp, 32
	.cfi_adjust_cfa_offset -32
	ret
.endm

.macro enter bytes
	bti c
	stp x29, x30, [sp, -\bytes]!
	.cfi_adjust_cfa_offset \bytes
	.cfi_offset x29, -\bytes
	.cfi_offset x30, 8 - \bytes
	mov x29, sp
.endm

.macro leave bytes
	ldp x29, x30, [sp], \bytes
	.cfi_def_cfa sp, 0
	.cfi_restore x29
	.cfi_restore x30
.endm

/* Only a jump through x16 or x17 may land on a function's `bti c`. */
.macro routed_code route
	enter 48
	stp x0, x1, [sp, 16]
	str x2, [sp, 32]
	mov x3, x30
	bl \route
	mov x16, x1
	cbz x16, 1f
	ldp x0, x1, [sp, 16]
	ldr x2, [sp, 32]
1:	leave 48
	cbz x16, 2f
	br x16
2:	ret
.endm

	.text
	.balign 16
	.globl gp_call_with
	.hidden gp_call_with
	.type gp_call_with, @function
gp_call_with:
	.cfi_startproc
	enter 16
	.cfi_def_cfa_register x29
	ldp x16, x8, [x29, 16]
	ldp x9, x10, [x29, 32]
	add x10, x9, x10
1:	ldp q16, q17, [x10, -32]!
	stp q16, q17, [sp, -32]!
	cmp x10, x9
	b.hi 1b
	blr x16
	mov sp, x29
	leave 16
	ret
	.cfi_endproc
	.size gp_call_with, . - gp_call_with

/* Tells the linker that every target of an indirect branch here is marked. */
	.section .note.gnu.property, "a"
	.balign 8
	.long 4, 16, 5		/* the sizes of the name and the rest; NT_GNU_PROPERTY_TYPE_0 */
	.asciz "GNU"
	.long 0xc0000000, 4, 1, 0	/* GNU_PROPERTY_AARCH64_FEATURE_1_AND, its size, BTI */
