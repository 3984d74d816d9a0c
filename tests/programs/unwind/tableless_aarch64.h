/* The routines of tableless.c. Hints 25 and 29 sign the return address and check it. */
#define SPIN "1: subs x0, x0, 1; b.ne 1b; "

/* A leaf, whose return address stays in the link register. */
FUNCTION(stores, "sub sp, sp, 0x80; stp x19, x29, [sp, 16]; mov x29, 0; " SPIN
		 "ldp x19, x29, [sp, 16]; add sp, sp, 0x80; ret");
FUNCTION(
	pushes,
	"hint 25; stp x19, x20, [sp, -48]!; str x30, [sp, 24]; bl stores; nop; ldr x30, [sp, 24]; ldp x19, x20, [sp], 48; hint 29; ret");
FUNCTION(realigns, "stp x29, x30, [sp, -64]!; mov x29, sp; sub x9, sp, 0x140; and sp, x9, -64; " SPIN
		   "mov sp, x29; ldp x29, x30, [sp], 64; ret");
/* Where its frame pointer and its link register lead, there is an address of code that no call precedes. */
FUNCTION(misleads, "b 3f; 3: mov x9, x30; adr x30, 2f; stp x29, x30, [sp, -16]!; mov x29, sp; " SPIN
		   "ldr x29, [sp], 16; ret x9");
FUNCTION(decoy, "nop; nop; 2: nop; ret");

/* stp x29, x30, [sp, -16]!; mov x29, 0; 1: subs x0, x0, 1; b.ne 1b; ldp x29, x30, [sp], 16; ret */
static const unsigned code[] = { 0xa9bf7bfd, 0xd280001d, 0xf1000400, 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
