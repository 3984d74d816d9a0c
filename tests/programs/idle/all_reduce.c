/* Rank 1 sleeps for 10 ms before each all-reduce. */
#include <cuda.h>
#include <mpi.h>

#include "../calls/scenes.h"

static APART void load_batch(int rank)
{
	if (rank == 1)
		nanosleep(&(struct timespec){ .tv_nsec = 10000000 }, NULL);
}

int main(void)
{
	CUcontext context;
	int rank, sum;

	CHECK(!MPI_Init(NULL, NULL) && !MPI_Comm_rank(MPI_COMM_WORLD, &rank));
	CHECK(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
	CHECK(!MPI_Barrier(MPI_COMM_WORLD));
	for (int step = 0; step < 50; step++) {
		CHECK(!cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) && !cuCtxSynchronize());
		load_batch(rank);
		CHECK(!MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
	}
	return MPI_Finalize();
}
