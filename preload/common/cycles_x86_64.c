#include "gp_cycles_x86_64.h"

#include <cpuid.h>

bool gp_cycles_are_invariant(void)
{
	unsigned eax, ebx, ecx, edx;

	return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) && (edx & 1U << 8);
}
