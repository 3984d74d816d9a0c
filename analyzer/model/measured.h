/* What a profile measured. Its reader states this once, and other code asks with gp_measured, so that it
 * need not know whether the input was a recording, a histogram or another tool's text. */
#ifndef GP_MEASURED_H
#define GP_MEASURED_H

enum gp_measured_flag {
	GP_HAS_TIMES = 1 << 0,	   /* wall times; without them, phases are inferred from the stacks */
	GP_HAS_PROCESSES = 1 << 1, /* every process and thread, with its id, its command and its end */
	GP_HAS_COLLECTOR = 1 << 2, /* the sampler's level, rate and losses, and gpuprof's own cost */

	GP_HAS_SAMPLES = 1 << 3,	 /* sampling was on */
	GP_HAS_COUNTS = 1 << 4,		 /* any samples were counted, and not only weighed */
	GP_HAS_WEIGHTS = 1 << 5,	 /* their weights are in the event's unit, and not only relative */
	GP_HAS_ADDRESSES = 1 << 6,	 /* each has its instruction */
	GP_HAS_STACKS = 1 << 7,		 /* each has the callers that could be found */
	GP_HAS_UNWINDING = 1 << 8,	 /* whole stacks were told from truncated ones */
	GP_HAS_KERNEL = 1 << 9,		 /* the kernel's code was sampled too */
	GP_HAS_DRIVER_THREADS = 1 << 10, /* so were the driver's kernel threads */
	GP_HAS_UNLISTED = 1 << 11,	 /* the share of the samples that the input leaves out */
	GP_HAS_BARE_ROWS = 1 << 12,	 /* see gp_stack_is_bare_row */

	GP_HAS_CALLS = 1 << 13,	   /* calls, ioctls, ranges and allocations were looked for */
	GP_HAS_EXPECTED = 1 << 14, /* results that answer a question were told from failures */
	GP_HAS_PEAKS = 1 << 15,	   /* no allocation's record was dropped */
	GP_HAS_LEAKS = 1 << 16,	   /* and every process that still held one has ended */
	GP_HAS_FAULTS = 1 << 17,   /* page faults were told apart by allocation */
	GP_HAS_WORK = 1 << 18,	   /* launches and copies were told apart by their arguments */

	GP_HAS_GPU_STATUS = 1 << 19, /* NVML's gauges */
	GP_HAS_GPU_TIMES = 1 << 20,  /* all work has its time on the GPU */
	GP_HAS_GPU_PAGING = 1 << 23, /* and managed memory its faults there, and its migrations */

	GP_HAS_WAITS = 1 << 21, /* the time that threads spent off the CPU */
	GP_HAS_IDLE = 1 << 22,	/* the time in which the GPU had no work */

	GP_HAS_ABANDONED = 1 << 24, /* calls that were left without a return were counted */
	GP_HAS_PYTHON = 1 << 27,    /* some stack has Python's frames */
};

#endif
