/* Finds the recordings that an INPUT stands for: its own, or those of one job's ranks below it. */
#ifndef GP_RANKS_H
#define GP_RANKS_H
#include "read/file_set.h"

typedef GP_VEC(struct gp_recording_files) gp_recording_list;

/* Fills a zeroed list with at least one, in the order of their paths. The caller frees it whatever the
 * result. With waits, it gives live recordings a moment to end. Returns 0, or a negative errno after a
 * message. */
int gp_recordings_find(gp_recording_list *recordings, const char *path, bool waits);
void gp_recordings_free(gp_recording_list *recordings);

/* Changes whenever gp_recordings_find may give other recordings. It reads only the files' headers. */
uint64_t gp_recordings_stamp(const char *path);

#endif
