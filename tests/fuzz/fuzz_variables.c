/* The input is the value of each variable in turn, and an output pattern to expand. */
#include "gp_containers.h"
#include "gp_session.h"
#include "output/directory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	static const char *const names[] = { "GPUPROF_FREQ",  "GPUPROF_MODE",  "GPUPROF_SAMPLER",
					     "GPUPROF_QUIET", "GPUPROF_RANKS", "GPUPROF_OUTPUT" };
	char *text = strndup((const char *)data, size_bytes);
	struct gp_session session;
	char path[PATH_MAX];
	char job[16];

	if (!text)
		return 0;
	for (size_t i = 0; i < GP_COUNT(names); i++)
		gp_config_objection(names[i], text);
	if (gp_config_ranks_hold(text, 0) >= 0 && gp_config_ranks_count(text, 5) > 5)
		abort();
	if (gp_config_is_output(text) &&
	    !gp_directory_expand(&(struct gp_directory_request){ .pattern = text }, path) &&
	    !strchr(text, '%') && strcmp(text, path) != 0)
		abort();
	gp_session_parse(text, &session);
	gp_config_rank((char *const[]){ text, NULL });
	gp_config_job((char *const[]){ text, NULL }, job, sizeof(job));
	free(text);
	return 0;
}
