#include "daemon/core.h"

#define GP_SOURCE_ADDRESS(name) &gp_source_##name,
const struct gp_source *const gp_sources[GP_SOURCE_COUNT] = { GP_SOURCES(GP_SOURCE_ADDRESS) };
