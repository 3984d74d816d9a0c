/* Follows the DRM clients that the recorded processes hold: each engine's busy time, and memory. */
#ifndef GP_DEVICES_DRM_H
#define GP_DEVICES_DRM_H
#include "session/collector.h"

struct gp_drm_client;

/* A zeroed one is empty. */
struct gp_drm_clients {
	GP_TABLE(struct gp_drm_client) clients;
};

/* Whether this machine has any node that such a client could have open. */
bool gp_drm_is_present(void);

/* With is_baseline, what the clients have used so far belongs to whoever handed them over. */
void gp_drm_read_process(struct gp_drm_clients *drm, struct gp_collector *collector,
			 struct gp_process *process, bool is_baseline);
void gp_drm_read_all(struct gp_drm_clients *drm, struct gp_collector *collector);
void gp_drm_process_ended(struct gp_drm_clients *drm, struct gp_collector *collector,
			  struct gp_process *process);
void gp_drm_clients_free(struct gp_drm_clients *drm);

#endif
