#include <fcntl.h>
#include <sys/syscall.h>

#include "sources/waits/waits.h"

/* Newer than the oldest headers that we build with. */
enum {
	IO_URING_ENTER = 426,
	CLONE3 = 435,
	OPENAT2 = 437,
	EPOLL_PWAIT2 = 441,
	FUTEX_WAITV = 449,
	FUTEX_WAIT_2 = 455,
};

/* Newer processors have only the successors of these. */
#ifdef SYS_open
#define OLD(...) __VA_ARGS__,
#else
#define OLD(...)
#endif

#define IS_AMONG(number, ...) \
	is_among(number, (const long[]){ __VA_ARGS__ }, GP_COUNT(((const long[]){ __VA_ARGS__ })))

static bool is_among(long number, const long *numbers, size_t count)
{
	while (count && numbers[count - 1] != number)
		count--;
	return count;
}

enum gp_wait_reason gp_system_call_reason(long number, const uint64_t arguments[2])
{
	if (IS_AMONG(number, SYS_futex, FUTEX_WAITV, FUTEX_WAIT_2, SYS_flock, SYS_semop, SYS_semtimedop) ||
	    (number == SYS_fcntl && IS_AMONG((int)arguments[1], F_SETLKW, F_OFD_SETLKW)))
		return GP_WAIT_LOCK;
	if (IS_AMONG(number, OLD(SYS_pause) SYS_nanosleep, SYS_clock_nanosleep, SYS_rt_sigsuspend,
		     SYS_rt_sigtimedwait))
		return GP_WAIT_SLEEP;
	/* Without descriptors, these are a way to sleep. */
	if (IS_AMONG(number, OLD(SYS_select) SYS_pselect6))
		return (int)arguments[0] ? GP_WAIT_POLL : GP_WAIT_SLEEP;
	if (IS_AMONG(number, OLD(SYS_poll) SYS_ppoll))
		return (int)arguments[1] ? GP_WAIT_POLL : GP_WAIT_SLEEP;
	if (IS_AMONG(number, OLD(SYS_epoll_wait) SYS_epoll_pwait, EPOLL_PWAIT2))
		return GP_WAIT_POLL;
	if (IS_AMONG(number, OLD(SYS_vfork) SYS_wait4, SYS_waitid, SYS_clone, CLONE3))
		return GP_WAIT_CHILD;
	if (IS_AMONG(number,
		     OLD(SYS_open, SYS_stat, SYS_lstat, SYS_access, SYS_rename, SYS_unlink, SYS_mkdir)
			     SYS_read,
		     SYS_readv, SYS_pread64, SYS_preadv, SYS_preadv2, SYS_write, SYS_writev, SYS_pwrite64,
		     SYS_pwritev, SYS_pwritev2, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_sendto,
		     SYS_sendmsg, SYS_sendmmsg, SYS_accept, SYS_accept4, SYS_connect, SYS_sendfile,
		     SYS_splice, SYS_copy_file_range, SYS_openat, OPENAT2, SYS_close, SYS_fstat,
		     SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_getdents64, SYS_renameat, SYS_unlinkat,
		     SYS_mkdirat, SYS_ftruncate, SYS_fallocate, SYS_fsync, SYS_fdatasync, SYS_sync,
		     SYS_syncfs, SYS_msync, SYS_io_getevents, IO_URING_ENTER, SYS_msgrcv, SYS_msgsnd,
		     SYS_mq_timedreceive))
		return GP_WAIT_IO;
	return GP_WAIT_OTHER;
}
