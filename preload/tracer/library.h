/* The functions of whichever CUPTI is at hand. cupti.h would bring in the headers of OpenGL. */
#ifndef GP_TRACER_LIBRARY_H
#define GP_TRACER_LIBRARY_H
#include <cupti_activity.h>
#include <cupti_version.h>

#include "gp_tracer.h"

/* clang-format off */
#define GP_CUPTI_FUNCTIONS(X) \
	X(GetVersion) X(GetResultString) X(GetTimestamp) X(Subscribe) X(Unsubscribe) X(EnableCallback) \
	X(GetCallbackName) X(ActivityRegisterCallbacks) X(ActivityEnable) X(ActivityDisable) X(ActivityFlushAll) \
	X(ActivityGetNextRecord) X(ActivityGetNumDroppedRecords) X(ActivityConfigureUnifiedMemoryCounter) \
	X(Finalize)
/* clang-format on */

#define GP_CUPTI_FIELD(name) __typeof__(&cupti##name) name;
extern struct gp_cupti {
	GP_CUPTI_FUNCTIONS(GP_CUPTI_FIELD)
} gp_cupti;

extern struct gp_tracer_host gp_host;

/* Fills gp_cupti. See gp_tracer.find. */
bool gp_cupti_load(int driver_version, char text[GP_PROBLEM_BYTES]);

/* Whether a function is of the CUPTI that was loaded, and not of another copy. */
bool gp_cupti_holds(const void *function);

const char *gp_cupti_result_text(CUptiResult result);

#endif
