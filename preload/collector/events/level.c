#include "events/level.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "sys/kernel.h"
#include "sys/perf_event.h"

#define CAP_SYS_ADMIN_BIT (UINT64_C(1) << 21)
#define CAP_PERFMON_BIT (UINT64_C(1) << 38)

static int try_level(enum gp_level level)
{
	struct perf_event_attr attr = gp_perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	int cpu = sched_getcpu();

	attr.disabled = 1;
	attr.exclude_kernel = level == GP_LEVEL_USER;

	int fd = gp_perf_open(&attr, level == GP_LEVEL_SYSTEM ? -1 : 0, cpu < 0 ? 0 : cpu, -1);

	if (fd < 0)
		return -fd;
	close(fd);
	return 0;
}

static void gather_facts(struct gp_level_facts *facts)
{
	char text[4096];
	int64_t paranoid = 0;
	uint64_t value = 0;

	facts->has_paranoid = gp_kernel_setting("perf_event_paranoid", &paranoid);
	facts->paranoid = (int)paranoid;
	if (gp_kernel_read(text, sizeof(text), "/proc/self/status")) {
		facts->has_seccomp_filter = gp_kernel_field(text, "Seccomp", 10, &value) && value == 2;
		facts->has_capability = gp_kernel_field(text, "CapEff", 16, &value) &&
					(value & (CAP_SYS_ADMIN_BIT | CAP_PERFMON_BIT));
	}
	/* Only the first namespace maps every id. */
	facts->in_user_namespace =
		gp_kernel_read(text, sizeof(text), "/proc/self/uid_map") && !strstr(text, " 4294967295");
}

void gp_level_probe(struct gp_level_facts *facts, enum gp_level highest, bool thorough)
{
	*facts = (struct gp_level_facts){ .level = highest ? highest : GP_LEVEL_SYSTEM };
	for (int refusal; facts->level > GP_LEVEL_TIMER && (refusal = try_level(facts->level));
	     facts->level--)
		facts->refusal = refusal;
	if (facts->refusal || thorough)
		gather_facts(facts);
}

#define SAY(member, ...) snprintf(advice->member, sizeof(advice->member), __VA_ARGS__)

static void advise_on_paranoid(const struct gp_level_facts *facts, int needed, struct gp_level_advice *advice)
{
	SAY(reason, "kernel.perf_event_paranoid is %d, and the %s level needs %d or less, or CAP_PERFMON%s",
	    facts->paranoid, gp_level_name(facts->level + 1), needed,
	    facts->in_user_namespace ? " outside this user namespace" : "");
	SAY(setting, "sudo sysctl kernel.perf_event_paranoid=%d", needed);
	/* Debian's levels above 2 yield to CAP_SYS_ADMIN alone. */
	if (!facts->in_user_namespace)
		SAY(docker, "--cap-add %s", facts->paranoid > 2 ? "SYS_ADMIN" : "PERFMON");
}

static void advise_on_filter(const struct gp_level_facts *facts, bool paranoid_refuses,
			     struct gp_level_advice *advice)
{
	SAY(reason, "a seccomp filter refuses perf_event_open (%s), as containers do by default",
	    strerror(facts->refusal));
	SAY(setting, "allow perf_event_open in the filter (systemd: SystemCallFilter=perf_event_open)%s",
	    paranoid_refuses ? ", and sudo sysctl kernel.perf_event_paranoid=2" : "");
	/* Docker's filter lets the call through with either capability; with PERFMON, from Docker 23 on. */
	SAY(docker, "--cap-add %s", facts->paranoid > 2 ? "SYS_ADMIN" : "PERFMON");
}

void gp_level_advise_failure(int err, struct gp_level_advice *advice)
{
	*advice = (struct gp_level_advice){ 0 };
	if (err == -ENOMEM) {
		SAY(reason,
		    "too little memory may be locked for perf's rings ('ulimit -l', and kernel.perf_event_mlock_kb, which a user's processes share)");
		SAY(setting, "ulimit -l 65536, or sudo sysctl kernel.perf_event_mlock_kb=8192");
		SAY(docker, "--ulimit memlock=-1");
	} else if (err == -EMFILE || err == -ENFILE) {
		SAY(reason, "too few descriptors are allowed for a perf event on each CPU ('ulimit -Hn')");
		SAY(setting, "ulimit -n 4096");
		SAY(docker, "--ulimit nofile=4096");
	} else {
		SAY(reason, "perf events cannot be attached to the program (%s)", strerror(-err));
	}
}

void gp_level_advise(const struct gp_level_facts *facts, struct gp_level_advice *advice)
{
	int needed = GP_LEVEL_KERNEL - (int)facts->level; /* 2, 1 and 0 for user, kernel and system */
	bool is_denial = facts->refusal == EACCES || facts->refusal == EPERM;
	bool is_privileged = facts->has_capability && !facts->in_user_namespace;
	bool paranoid_refuses = facts->paranoid > needed && (!is_privileged || facts->paranoid > 2);

	*advice = (struct gp_level_advice){ 0 };
	if (facts->level == GP_LEVEL_SYSTEM)
		return;
	if (!facts->refusal) {
		SAY(reason, "GPUPROF_SAMPLER or --sampler chose it");
		SAY(setting, "unset GPUPROF_SAMPLER");
	} else if (facts->refusal == EMFILE || facts->refusal == ENFILE) {
		gp_level_advise_failure(-EMFILE, advice);
	} else if (!facts->has_paranoid && (!is_denial || !facts->has_seccomp_filter)) {
		SAY(reason, "this kernel or sandbox has no perf events (%s)", strerror(facts->refusal));
		SAY(setting, "use a kernel built with CONFIG_PERF_EVENTS, outside a sandbox such as gVisor");
		SAY(docker, "--runtime runc --cap-add PERFMON");
	} else if (facts->refusal == EACCES && paranoid_refuses) {
		advise_on_paranoid(facts, needed, advice);
	} else if (facts->has_seccomp_filter && (is_denial || facts->refusal == ENOSYS)) {
		advise_on_filter(facts, paranoid_refuses, advice);
	} else if (is_denial) {
		SAY(reason, "a security module, such as SELinux, refuses perf_event_open (%s)",
		    strerror(facts->refusal));
		SAY(setting, "allow the perf_event class in the security policy");
		SAY(docker, "--cap-add PERFMON --security-opt label=disable");
	} else {
		SAY(reason, "perf_event_open failed (%s)", strerror(facts->refusal));
	}
}
