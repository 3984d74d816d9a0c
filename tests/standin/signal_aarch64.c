#include "driver.h"
#include <ucontext.h>

void set_system_call_result(void *context, long result)
{
	((ucontext_t *)context)->uc_mcontext.regs[0] = (unsigned long long)result;
}
