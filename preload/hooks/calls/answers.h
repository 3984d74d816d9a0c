/* Tells the results that answer a question from those that report a failure. */
#ifndef GP_HOST_ANSWERS_H
#define GP_HOST_ANSWERS_H
#include <stdbool.h>
#include <stdint.h>

/* name has no _v2 or _ptsz. */
bool gp_result_is_answer(const char *name, int32_t result);

/* Whether the driver or the context had gone already. A free that is told so has done its part. */
bool gp_result_is_too_late(int32_t result);

#endif
