#include "sources/devices/mali.h"

#include <stdio.h>
#include <string.h>

/* The setting that gives both time and cycles; NULL for another driver. */
static const char *full_setting(const char *driver)
{
	if (!strcmp(driver, "panfrost"))
		return "1";
	return strcmp(driver, "panthor") ? NULL : "3";
}

bool gp_mali_switch_is_off(const struct gp_fdinfo *info)
{
	return full_setting(info->driver) &&
	       (!gp_fdinfo_find(info, GP_FDINFO_BUSY, NULL) || !gp_fdinfo_find(info, GP_FDINFO_CYCLES, NULL));
}

bool gp_mali_setting_is_off(const char *driver, const char *setting)
{
	return full_setting(driver) && strcmp(setting, full_setting(driver)) != 0;
}

void gp_mali_advise(const char *driver, char advice[GP_MALI_ADVICE_BYTES])
{
	snprintf(advice, GP_MALI_ADVICE_BYTES,
		 "%s gives no busy time or cycles while its profiling switch is off; turn it on with: "
		 "echo %s | sudo tee /sys/bus/platform/drivers/%s/*.gpu/profiling",
		 driver, full_setting(driver), driver);
}
