/* Kernels as nvcc names, registers and launches them. */
#include <cuda_runtime.h>

namespace blas
{
template <typename T, int N> __global__ void scale(T *)
{
}
} // namespace blas

static __global__ void plain(int)
{
}

int main()
{
	for (int i = 0; i < 30; i++)
		blas::scale<float, 4><<<dim3(8, 2), 128>>>(nullptr);
	plain<<<1, dim3(4, 4, 4)>>>(0);
}
