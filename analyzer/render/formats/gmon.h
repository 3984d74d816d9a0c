/* Writes the gmon.out that GNU gprof reads. */
#ifndef GP_EXPORT_GMON_H
#define GP_EXPORT_GMON_H
#include <stdio.h>

#include "model/profile.h"

/* Takes the selected event's samples in the program's executable, from a profile that was read with
 * keep_instructions. Returns 0, or a negative errno after a message. */
int gp_export_gmon(const struct gp_profile *profile, FILE *out);

#endif
