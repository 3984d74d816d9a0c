/* Calls what only AArch64 passes in its own way, with branch targets enforced in the preloaded library. With
 * RUNTIME defined, this is the library that it calls. */
#include <arm_neon.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

typedef int vector_function(uint64x2_t, uint64x2_t, uint64x2_t, uint64x2_t, uint64x2_t, uint64x2_t,
			    uint64x2_t, uint64x2_t, uint64x2_t);

#ifdef RUNTIME
int cudaFutureVectors(uint64x2_t a, uint64x2_t b, uint64x2_t c, uint64x2_t d, uint64x2_t e, uint64x2_t f,
		      uint64x2_t g, uint64x2_t h, uint64x2_t on_stack)
{
	return (a + b + c + d + e + f + g + h + on_stack)[1] != 511;
}

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, enum cudaChannelFormatKind f)
{
	return (struct cudaChannelFormatDesc){ x, y, z, w, f };
}

cudaError_t cudaMemset3D(struct cudaPitchedPtr target, int value, struct cudaExtent extent)
{
	return target.ysize != 4 || value != 9 || extent.depth != 7;
}
#else
#define UPPER(value) ((uint64x2_t){ 0, value })

static sigjmp_buf refused;

static void note_refusal(int number)
{
	siglongjmp(refused, number);
}

static int protect(struct dl_phdr_info *object, size_t size_bytes, void *protection)
{
	(void)size_bytes;
	return strstr(object->dlpi_name, "libgpuprof") &&
	       !mprotect((void *)object->dlpi_addr, object->dlpi_phdr[0].p_memsz,
			 PROT_READ | PROT_EXEC | (int)(intptr_t)protection);
}

int main(void)
{
	/* Debian 12's start files are not marked, so the loader leaves this off, and it must go before the
	 * exit. */
	int is_guarded = getauxval(AT_HWCAP2) & HWCAP2_BTI && dl_iterate_phdr(protect, (void *)PROT_BTI);
	vector_function *vectors = dlsym(RTLD_DEFAULT, "cudaFutureVectors");

	for (int i = 0; i < 100; i++) {
		struct cudaChannelFormatDesc made =
			cudaCreateChannelDesc(i, 2, 3, 4, cudaChannelFormatKindFloat);

		if (made.x != i || made.f != cudaChannelFormatKindFloat ||
		    vectors(UPPER(1), UPPER(2), UPPER(4), UPPER(8), UPPER(16), UPPER(32), UPPER(64),
			    UPPER(128), UPPER(256)) ||
		    cudaMemset3D((struct cudaPitchedPtr){ NULL, 2, 3, 4 }, 9, (struct cudaExtent){ 3, 5, 7 }))
			return 1;
	}
	signal(SIGILL, note_refusal);
	if (is_guarded && sigsetjmp(refused, 1))
		puts("guarded");
	else if (is_guarded)
		((void (*)(void))((char *)vectors + 4))();
	dl_iterate_phdr(protect, NULL);
	return 0;
}
#endif
