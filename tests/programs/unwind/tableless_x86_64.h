/* The routines of tableless.c. */
#define SPIN "1: dec %rdi; jnz 1b; "

/* The first three begin as routines of MKL do. */
FUNCTION(stores, "sub $0x80, %rsp; mov %rbx, (%rsp); mov %rbp, 8(%rsp); xor %ebp, %ebp; " SPIN
		 "mov 8(%rsp), %rbp; add $0x80, %rsp; ret");
FUNCTION(
	pushes,
	"push %r12; push %rbp; push %rbx; mov %rdi, %rbp; call stores; nop; pop %rbx; pop %rbp; pop %r12; ret");
FUNCTION(realigns,
	 "push %rbp; mov %rsp, %rbp; push %rbx; and $-64, %rsp; sub $0x140, %rsp; " SPIN "leave; ret");
/* Where its frame pointer leads, there is an address of code that no call precedes. */
FUNCTION(misleads, "nop; push %rbp; lea 2f(%rip), %rax; push %rax; push %rbp; mov %rsp, %rbp; " SPIN
		   "add $16, %rsp; pop %rbp; ret");
FUNCTION(decoy, "nop; nop; nop; nop; nop; nop; nop; nop; 2: nop; ret");

/* push %rbx; push %rbp; xor %ebp, %ebp; 1: dec %rdi; jnz 1b; pop %rbp; pop %rbx; ret */
static const unsigned char code[] = {
	0x53, 0x55, 0x31, 0xed, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0x5b, 0xc3
};
