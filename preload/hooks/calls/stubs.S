/* The stubs that stubs.h describes, and the routed functions, which jump on with their caller's return address. */
#include "calls/stubs.h"

#if defined(__x86_64__)
#include "calls/stubs_x86_64.inc"
#elif defined(__aarch64__)
#include "calls/stubs_aarch64.inc"
#endif

/* As in exports.map. */
#define GP_RUNTIME_VERSIONS libcudart.so.11.0, libcudart.so.12, libcudart.so.13

	.set next_stub, 0

/* Exactly GP_STUB_BYTES, with the return address at the same place in each. */
.macro stub
	.cfi_startproc
	.cfi_personality 0x1b, gp_stub_personality	/* as four bytes, relative to here */
	stub_code next_stub
	.cfi_endproc
	.set next_stub, next_stub + 1
.endm

.macro text label, value
	.pushsection .rodata.gp_export_text, "a"
\label:	.asciz "\value"
	.popsection
.endm

.macro export symbol, version, version_label
	.pushsection .rodata.gp_exports, "a"
	.long .Lsymbol.\symbol - gp_export_text, \version_label - gp_export_text
	.popsection
	.globl "\symbol@\version"
	.type "\symbol@\version", @function
	.size "\symbol@\version", stub_bytes
"\symbol@\version":
	stub
.endm

.macro driver symbol
	text .Lsymbol.\symbol, \symbol
	export \symbol, GPUPROF_DRIVER, gp_export_text
.endm

.macro runtime symbol
	text .Lsymbol.\symbol, \symbol
	.irp version, GP_RUNTIME_VERSIONS
	export \symbol, \version, .Lversion.\version
	.endr
.endm

.macro table name
	.globl \name
	.hidden \name
	.balign 16
\name:
.endm

	.section .rodata.gp_export_text, "a"
	table gp_export_text
	.byte 0
	.irp version, GP_RUNTIME_VERSIONS
	text .Lversion.\version, \version
	.endr

	.section .rodata.gp_exports, "a"
	table gp_exports

	.text
	table gp_stubs
	.rept GP_FIRST_EXPORT_STUB
	stub
	.endr
#define DRIVER(symbol) driver symbol
#define RUNTIME(symbol) runtime symbol
#include "cuda_entry_points.inc"

	.if next_stub > 8192
	.error "there are more stubs than GP_STUB_LIMIT"
	.endif

	.section .rodata
	table gp_export_count
	.long next_stub - GP_FIRST_EXPORT_STUB

/* Calls route with the function's own arguments and the caller. That gives a struct gp_route. */
.macro routed name, route
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
	routed_code \route
	.cfi_endproc
	.size \name, . - \name
.endm

	.text
	table gp_own_dlsym
	routed dlsym, gp_dlsym_route
	routed dlvsym, gp_dlvsym_route
	routed dlopen, gp_dlopen_route
	routed dlmopen, gp_dlmopen_route
	routed swapcontext, gp_swapcontext_route

	.section .note.GNU-stack, "", @progbits
