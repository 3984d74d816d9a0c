/* Prints those of the calls that it is given which submit work, wait for it or poll. */
#include <stdio.h>

#include "calls/classes.h"

int main(int count, char **arguments)
{
	for (int i = 1; i < count; i++)
		if (gp_call_nature(arguments[i]).traits &
		    (GP_TRAIT_SUBMITS | GP_TRAIT_COMPLETES | GP_TRAIT_POLLS))
			puts(arguments[i]);
	return 0;
}
