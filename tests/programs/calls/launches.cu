/* Launches as nvcc compiles them. Without a device each one fails, and is still a call. */
__global__ void kernel()
{
}

int main()
{
	for (int i = 0; i < 50; i++)
		kernel<<<1, 1>>>();
}
