#include "gp_config.h"

const char *gp_config_value(char *const *environment, const char *name)
{
	size_t length = strlen(name);

	for (; environment && *environment; environment++)
		if (!strncmp(*environment, name, length) && (*environment)[length] == '=')
			return (*environment)[length + 1] ? *environment + length + 1 : NULL;
	return NULL;
}

static const char *skip_space(const char *text)
{
	while (*text == ' ' || *text == '\t' || *text == '\r' || *text == '\n')
		text++;
	return text;
}

const char *gp_config_scan_number(const char *text, uint32_t highest, uint32_t *number)
{
	uint64_t value = 0;

	text = skip_space(text);
	if (*text < '0' || *text > '9')
		return NULL;
	for (; *text >= '0' && *text <= '9'; text++) {
		value = value * 10 + (uint64_t)(*text - '0');
		if (value > highest)
			return NULL;
	}
	*number = (uint32_t)value;
	return skip_space(text);
}

bool gp_config_parse_number(const char *text, uint32_t highest, uint32_t *number)
{
	uint32_t value = 0;
	const char *rest = text ? gp_config_scan_number(text, highest, &value) : NULL;

	if (!rest || *rest)
		return false;
	*number = value;
	return true;
}

/* The index of text among words, which end with NULL, whatever its case; or -1. */
static int word_index(const char *text, const char *const *words)
{
	for (int i = 0; text && words[i]; i++) {
		const char *at = skip_space(text);
		const char *word = words[i];

		while (*word && (*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at) == *word) {
			at++;
			word++;
		}
		if (!*word && !*skip_space(at))
			return i;
	}
	return -1;
}

bool gp_config_parse_mode(const char *text, enum gp_mode *mode)
{
	int index = word_index(text, (const char *const[]){ "each", "all", "one", NULL });

	if (index >= 0)
		*mode = (enum gp_mode)index;
	return index >= 0;
}

bool gp_config_parse_level(const char *text, enum gp_level *level)
{
	int index = word_index(text, (const char *const[]){ "timer", "user", "kernel", "system", NULL });

	if (index >= 0)
		*level = (enum gp_level)(GP_LEVEL_TIMER + index);
	return index >= 0;
}

bool gp_config_parse_gpu(const char *text, unsigned *sources)
{
	unsigned found = 0;

	for (size_t length; text; text = text[length] ? text + length + 1 : NULL) {
		char word[32] = "";

		for (length = 0; text[length] && text[length] != ',' && length < sizeof(word) - 1; length++)
			word[length] = text[length];

		int index = word_index(word, (const char *const[]){ "status", "trace", NULL });

		if (index < 0 || (text[length] && text[length] != ','))
			return false;
		found |= 1U << index;
	}
	*sources = found ?: *sources;
	return found;
}

bool gp_config_parse_switch(const char *text, bool *on)
{
	static const char *const words[] = { "0", "1", "no", "yes", "false", "true", "off", "on", NULL };
	int index = word_index(text, words);

	if (index >= 0)
		*on = index % 2;
	return index >= 0;
}

/* A decimal number and one of the units, times that unit's factor. 0 needs no unit. */
static bool parse_amount(const char *text, const char *const *units, const double *factors, uint64_t *amount)
{
	double number = 0, place = 0;
	size_t digit_count = 0;

	for (text = text ? skip_space(text) : ""; (*text >= '0' && *text <= '9') || (*text == '.' && !place);
	     text++) {
		number = *text == '.' ? number : number * 10 + (*text - '0');
		place = *text == '.' ? 1 : place * 10;
		digit_count += *text != '.';
	}

	int unit = number == 0 && !*skip_space(text) ? 0 : word_index(text, units);
	double value = unit < 0 ? 0 : number * factors[unit] / (place ?: 1);

	if (!digit_count || unit < 0 || !(value < 1e18) || (number > 0 && value < 1))
		return false;
	*amount = (uint64_t)(value + 0.5);
	return true;
}

bool gp_config_parse_time(const char *text, uint64_t *time_ns)
{
	static const char *const units[] = { "ms", "s", "m", "min", "h", "d", NULL };

	return parse_amount(text, units, (const double[]){ 1e6, 1e9, 60e9, 60e9, 3600e9, 86400e9 }, time_ns);
}

bool gp_config_parse_size(const char *text, uint64_t *size_bytes)
{
	static const char *const units[] = { "",  "b",	"k",   "kb", "kib", "m",   "mb", "mib",
					     "g", "gb", "gib", "t",  "tb",  "tib", NULL };
	static const double factors[] = { 1,	  1,   1e3, 1e3,    0x1p10, 1e6,  1e6,
					  0x1p20, 1e9, 1e9, 0x1p30, 1e12,   1e12, 0x1p40 };
	uint64_t value;

	if (!parse_amount(text, units, factors, &value) || (value && value < GP_LEAST_MAX_BYTES))
		return false;
	*size_bytes = value;
	return true;
}

int gp_config_ranks_hold(const char *list, uint32_t rank)
{
	int held = 0;

	for (;; list++) {
		uint32_t first = 0;

		list = gp_config_scan_number(list, GP_MAX_RANK, &first);
		uint32_t last = first;

		if (list && *list == '-')
			list = gp_config_scan_number(list + 1, GP_MAX_RANK, &last);
		if (!list || last < first || (*list && *list != ','))
			return -1;
		held |= rank >= first && rank <= last;
		if (!*list)
			return held;
	}
}

uint32_t gp_config_ranks_count(const char *list, uint32_t rank_count)
{
	uint32_t held = 0;

	for (uint32_t rank = 0; rank < rank_count; rank++)
		held += gp_config_ranks_hold(list, rank) > 0;
	return held;
}

size_t gp_config_placeholder_length(const char *text)
{
	if (text[1] && strchr("hpr%", text[1]))
		return 2;
	const char *end = text[1] == 'q' && text[2] == '{' ? strchr(text, '}') : NULL;

	return end && end > text + 3 ? (size_t)(end - text) + 1 : 0;
}

bool gp_config_is_output(const char *text)
{
	while ((text = strchr(text, '%'))) {
		size_t length = gp_config_placeholder_length(text);

		if (!length)
			return false;
		text += length;
	}
	return true;
}

const char *gp_config_objection(const char *name, const char *value)
{
	uint32_t number;
	uint64_t amount;
	enum gp_mode mode;
	enum gp_level level;
	bool on;

	if (!strcmp(name, "GPUPROF_FREQ") && !gp_config_parse_number(value, GP_MAX_FREQUENCY_HZ, &number))
		return "a whole number of samples a second, from 0 to 100000";
	if (!strcmp(name, "GPUPROF_MODE") && !gp_config_parse_mode(value, &mode))
		return "each, all or one";
	if (!strcmp(name, "GPUPROF_SAMPLER") && !gp_config_parse_level(value, &level))
		return "system, kernel, user or timer";
	if ((!strcmp(name, "GPUPROF_QUIET") || !strcmp(name, "GPUPROF_SYSTEM") ||
	     !strcmp(name, "GPUPROF_PYTHON")) &&
	    !gp_config_parse_switch(value, &on))
		return "1 or 0";
	if (!strcmp(name, "GPUPROF_GPU") && !gp_config_parse_gpu(value, &(unsigned){ 0 }))
		return "status, trace or status,trace";
	if (!strcmp(name, "GPUPROF_DELAY") && !gp_config_parse_time(value, &amount))
		return "a time with its unit, such as 500ms, 30s, 10min or 2h";
	if (!strcmp(name, "GPUPROF_DURATION") && (!gp_config_parse_time(value, &amount) || !amount))
		return "a time above 0 with its unit, such as 500ms, 30s, 10min or 2h";
	if (!strcmp(name, "GPUPROF_MAX_SIZE") && !gp_config_parse_size(value, &amount))
		return "a size of at least 64K, such as 200M or 2G, or 0 for no limit";
	if (!strcmp(name, "GPUPROF_RANKS") && gp_config_ranks_hold(value, 0) < 0)
		return "ranks and ranges, such as 0,8-15";
	if (!strcmp(name, "GPUPROF_OUTPUT") && !gp_config_is_output(value))
		return "a directory, in which % begins %h, %p, %r, %q{VAR} or %%";
	return NULL;
}

struct gp_rank gp_config_rank(char *const *environment)
{
	/* The innermost launcher first: srun may start mpirun, and either may start torchrun. */
	static const struct {
		const char *number;
		const char *count;
	} launchers[] = {
		{ "RANK", "WORLD_SIZE" },
		{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE" },
		{ "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE" },
		{ "PMI_RANK", "PMI_SIZE" },
		{ "SLURM_PROCID", "SLURM_NTASKS" },
		{ "PMIX_RANK", "PMIX_SIZE" },
	};
	const char *slurm_context = gp_config_value(environment, "ENVIRONMENT");
	bool in_batch_script = slurm_context && !strcmp(slurm_context, "BATCH") &&
			       !gp_config_value(environment, "SLURM_STEP_ID");

	for (size_t i = 0; i < sizeof(launchers) / sizeof(launchers[0]); i++) {
		struct gp_rank rank = { .known = true };
		const char *name = launchers[i].number;

		if (!gp_config_parse_number(gp_config_value(environment, name), GP_MAX_RANK, &rank.number))
			continue;
		gp_config_parse_number(gp_config_value(environment, launchers[i].count), GP_MAX_RANK,
				       &rank.count);
		/* RANK alone is too common a name, and sbatch gives its script a number that is no rank. */
		if ((!strcmp(name, "RANK") && !rank.count) ||
		    (!strcmp(name, "SLURM_PROCID") && in_batch_script))
			continue;
		if (rank.count <= rank.number)
			rank.count = 0;
		return rank;
	}
	return (struct gp_rank){ 0 };
}

void gp_config_append(char *text, size_t size_bytes, const char *more)
{
	size_t length = strlen(text);

	while (*more && length + 1 < size_bytes)
		text[length++] = *more++;
	text[length] = '\0';
}

void gp_config_job(char *const *environment, char *job, size_t size_bytes)
{
	static const char *const names[] = {
		"SLURM_JOB_ID", "SLURM_STEP_ID", "PMIX_NAMESPACE", "PMI_KVSNAME", "TORCHELASTIC_RUN_ID",
	};

	job[0] = '\0';
	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
		const char *value = gp_config_value(environment, names[i]);

		/* "none" is torchrun's id for a job that was given none. */
		if (!value || !strcmp(value, "none"))
			continue;
		gp_config_append(job, size_bytes, job[0] ? "." : "");
		gp_config_append(job, size_bytes, value);
	}
}
