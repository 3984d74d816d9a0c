/* Mali's drivers save power by giving no busy time or cycles until root turns a switch on. */
#ifndef GP_DEVICES_MALI_H
#define GP_DEVICES_MALI_H
#include "sources/devices/fdinfo.h"

#define GP_MALI_ADVICE_BYTES 256

/* By what a client's fdinfo lacks. */
bool gp_mali_switch_is_off(const struct gp_fdinfo *info);

/* By the value of the driver's profiling file in sysfs. */
bool gp_mali_setting_is_off(const char *driver, const char *setting);

/* Says how to turn it on, for a driver for which one of those was true. */
void gp_mali_advise(const char *driver, char advice[GP_MALI_ADVICE_BYTES]);

#endif
