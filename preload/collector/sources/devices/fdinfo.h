/* Parses what a DRM driver prints in /proc/PID/fdinfo/FD. */
#ifndef GP_DEVICES_FDINFO_H
#define GP_DEVICES_FDINFO_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GP_FDINFO_KEY_BYTES 64
#define GP_FDINFO_MAX_FIGURES 128

enum gp_fdinfo_kind {
	GP_FDINFO_BUSY,		/* drm-engine-E, in nanoseconds */
	GP_FDINFO_CYCLES,	/* drm-cycles-E */
	GP_FDINFO_JOBS,		/* v3d-jobs-E */
	GP_FDINFO_TOTAL_CYCLES, /* drm-total-cycles-E: the GPU's clock, busy or not */
	GP_FDINFO_CAPACITY,	/* drm-engine-capacity-E */
	GP_FDINFO_FREQUENCY,	/* drm-curfreq-E and drm-maxfreq-E, in hertz */
	GP_FDINFO_MEMORY,	/* drm-resident-REGION and the like, in bytes */
};

struct gp_fdinfo_figure {
	char key[GP_FDINFO_KEY_BYTES];
	size_t subject_offset; /* where the engine or region begins in key */
	enum gp_fdinfo_kind kind;
	uint64_t value;
};

struct gp_fdinfo {
	char driver[32];
	char device[32];    /* the PCI address; empty for a GPU that is part of the processor */
	uint64_t client_id; /* 0 if the driver gives none */
	size_t figure_count;
	struct gp_fdinfo_figure figures[GP_FDINFO_MAX_FIGURES];
};

/* False unless the text is a DRM client's. A line that is not understood is left out. */
bool gp_fdinfo_parse(struct gp_fdinfo *info, const char *text);

/* The figure of this kind for an engine, or for any if engine is NULL; NULL if there is none. */
const struct gp_fdinfo_figure *gp_fdinfo_find(const struct gp_fdinfo *info, enum gp_fdinfo_kind kind,
					      const char *engine);

static inline const char *gp_fdinfo_subject(const struct gp_fdinfo_figure *figure)
{
	return figure->key + figure->subject_offset;
}

#endif
