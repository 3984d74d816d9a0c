/* Keeps clear of the system calls for which a seccomp filter kills, as systemd's SystemCallFilter does. */
#ifndef GP_SYS_SECCOMP_H
#define GP_SYS_SECCOMP_H
#include <stdbool.h>
#include <sys/uio.h>
#include <unistd.h>

/* Under a filter, a child tries the call, with arguments that make it fail. */
bool gp_seccomp_kills_for(long system_call);

/* process_vm_readv, or EPERM where it would kill. */
ssize_t gp_seccomp_read_process(pid_t tid, const struct iovec *to, const struct iovec *from, size_t count);

/* Whether a process is under our own filters and no more, and they do not kill for process_vm_readv. */
bool gp_seccomp_is_harmless_for(pid_t pid);

#endif
