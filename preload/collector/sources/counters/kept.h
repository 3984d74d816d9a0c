/* What the kernel really counts. A sandbox's kernel answers every query, with 0 for what it does not keep. */
#ifndef GP_KEPT_H
#define GP_KEPT_H
#include "sources/counters/account.h"

/* Tries the basic counters on the calling thread, and tells the recording of those that fall short. */
void gp_find_kept_counters(struct gp_collector *collector, bool is_kept[GP_BASIC_COUNTERS]);

#endif
