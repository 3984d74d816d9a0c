/* The self-test's job for nvcc: 100 launches through NVIDIA's runtime. */
#include <cstdio>

__global__ void increment(int *value)
{
	++*value;
}

int main()
{
	int *on_device = nullptr;
	int value = 0;

	cudaSetDevice(0);
	cudaMalloc(&on_device, sizeof(value));
	cudaMemcpy(on_device, &value, sizeof(value), cudaMemcpyHostToDevice);
	for (int i = 0; i < 100; i++)
		increment<<<1, 1>>>(on_device);
	cudaMemcpy(&value, on_device, sizeof(value), cudaMemcpyDeviceToHost);
	cudaFree(on_device);

	cudaError_t error = cudaGetLastError();

	if (error) {
		std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
		return 1;
	}
	std::printf("{\"result\": \"sum %d\", \"launches\": 100}\n", value);
	return 0;
}
