# The example workload under gpuprof.
DEMO_ARGS ?= --mode uvm --iterations 100 --size 8M

.PHONY: demo
demo: all standin
	@scripts/demo $(BUILD) $(DEMO_ARGS)
