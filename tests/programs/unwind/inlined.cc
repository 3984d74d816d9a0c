/* Spends its time in functions that are inlined into one another, and calls from one of them. */
#include "work.h"

#define INLINED __attribute__((always_inline)) inline

static volatile double sum;

namespace tensor
{
template <int factor> struct Scale {
	INLINED static void apply(long i)
	{
		sum = sum / factor;
		sum = sum + (double)i;
	}
};

INLINED void both(long i)
{
	Scale<3>::apply(i);
	Scale<5>::apply(i);
}

KEPT void holder()
{
	for (long i = 0; i < 100000; i++)
		both(i);
}

INLINED void caller()
{
	holder();
	STAY();
}
} // namespace tensor

int main()
{
	while (cpu_ms() < 200)
		tensor::caller();
}
