/* limits HOW [COMMAND...]: gives up process_vm_readv or the cycle counter, and then works or runs the
 * command. */
#include <cuda.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long without_libc(long number, long a0, long a1, long a2)
{
#ifdef __x86_64__
	register long a3 __asm__("r10") = 0, a4 __asm__("r8") = 0;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a0), "S"(a1), "d"(a2), "r"(a3), "r"(a4)
			 : "rcx", "r11", "memory");
	return number;
#else
	return syscall(number, a0, a1, a2, 0L, 0L);
#endif
}

static int give_up(const char *how)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(rules[0]), rules };

	if (!strcmp(how, "cycles"))
		return prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
	if (!strcmp(how, "cycles-by-syscall"))
		return (int)syscall(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV);
	if (!strcmp(how, "filter-without-libc"))
		return without_libc(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0) ||
		       without_libc(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&filter);
	if (!strcmp(how, "harmless-filter"))
		rules[1].k = SYS_acct;
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

static long long clock_ns(clockid_t clock)
{
	struct timespec now;

	syscall(SYS_clock_gettime, clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) static void *work(void *context)
{
	long long until_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 50000000;
	CUdeviceptr memory;

	cuCtxSetCurrent(context);
	for (int i = 0; i < 100; i++)
		cuMemAlloc(&memory, 1);
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
		for (volatile int i = 0; i < 100000; i++)
			continue;
	return NULL;
}

int main(int count, char **arguments)
{
	CUcontext context = NULL;
	pthread_t thread;

	if (count > 2)
		return give_up(arguments[1]) ? 77 : execvp(arguments[2], arguments + 2);
	if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || (count > 1 && give_up(arguments[1])))
		return 77;
	work(context);
	pthread_create(&thread, NULL, work, context);
	pthread_join(thread, NULL);
	return 3;
}
