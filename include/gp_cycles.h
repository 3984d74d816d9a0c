/* The processor's own clock, which is read without a call. */
#ifndef GP_CYCLES_H
#define GP_CYCLES_H

#if defined(__x86_64__)
#include "gp_cycles_x86_64.h"
#elif defined(__aarch64__)
#include "gp_cycles_aarch64.h"
#endif

#endif
