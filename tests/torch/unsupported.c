/* A runtime call that the stand-in lacks fails, since success would leave its outputs unset. */
#include "defaults.h"
#include "runtime/runtime.h"
#include <stdio.h>

int standin_refuse(struct behaviour *behaviour)
{
	behaviour_apply(behaviour);
	fprintf(stderr, "stand-in: %s is not supported; add it to tests/standin/runtime/\n", behaviour->name);
	return runtime_return(cudaErrorNotSupported);
}
