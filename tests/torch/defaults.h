/* Bodies for the exports that PyTorch is linked to and the stand-in does not define. */
#ifndef STANDIN_DEFAULTS_H
#define STANDIN_DEFAULTS_H
#include "behaviour.h"

int standin_multiply(void);
int standin_refuse(struct behaviour *behaviour);

#define SUCCEEDS(call)                       \
	__attribute__((weak)) int call(void) \
	{                                    \
		return 0;                    \
	}
#define MULTIPLIES(call)                     \
	__attribute__((weak)) int call(void) \
	{                                    \
		return standin_multiply();   \
	}
#define UNSUPPORTED(call)                                              \
	__attribute__((weak)) int call(void)                           \
	{                                                              \
		static struct behaviour behaviour = { .name = #call }; \
		return standin_refuse(&behaviour);                     \
	}

#endif
