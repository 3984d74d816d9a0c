/* Short forms of units.h, for the arguments of a printf. */
#ifndef GP_UNIT_TEXT_H
#define GP_UNIT_TEXT_H
#include "base/units.h"

#define TIME(ns) gp_duration_text((double)(ns)).text
#define BYTES(bytes) gp_bytes_text((double)(bytes)).text
#define COUNT(count) gp_count_text(count).text
#define NAME(name) gp_text_clip(name, 60).text

#endif
