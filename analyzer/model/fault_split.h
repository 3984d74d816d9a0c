/* Sharpens the split by phase of perf's fault events, which are read only at intervals. */
#ifndef GP_FAULT_SPLIT_H
#define GP_FAULT_SPLIT_H
#include "model/profile.h"

/* Moves counts between the interpolated phases of each thread, and keeps its totals. The profile must hold
 * the whole run. */
void gp_fault_split_sharpen(struct gp_profile *profile);

#endif
