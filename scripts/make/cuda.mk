# The CUDA headers. Building needs nothing else from the toolkit.
# A build notes where it found them, since `sudo make install` has another HOME, PATH and CUDA_HOME.
CUDA_INCLUDE_NOTE := $(BUILD)/gen/cuda_include.txt
CUDA_INCLUDE := $(shell CUDA_HOME='$(CUDA_HOME)' scripts/find-cuda-headers '$(file <$(CUDA_INCLUDE_NOTE))')
# Naming /usr/include with -isystem would upset the compiler's own search order.
CUDA_INCLUDE_FLAGS := $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_INCLUDE)))

GENERATED += $(CUDA_INCLUDE_NOTE)
$(CUDA_INCLUDE_NOTE): $(BUILD)/gen/cuda_entry_points.inc
	echo '$(CUDA_INCLUDE)' >$@
