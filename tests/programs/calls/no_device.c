/* The calls of managed.cu that need no nvcc. */
#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void)
{
	void *values = NULL;

	printf("%s\n", cudaGetErrorString(cudaSetDevice(0)));
	printf("%s\n", cudaGetErrorName(cudaMallocManaged(&values, 1024, cudaMemAttachGlobal)));
	printf("%d\n", cudaCreateChannelDesc(8, 16, 0, 0, cudaChannelFormatKindSigned).y);
	return 0;
}
