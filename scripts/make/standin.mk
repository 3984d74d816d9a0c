# The stand-in driver, its runtime in two releases, and the example workload.
STANDIN := $(BUILD)/tests/standin
WORKLOAD := $(BUILD)/tests/demo/workload
STANDIN_DRIVER_SOURCES := $(filter-out %/runtime.c,$(call sources_in,tests/standin))
STANDIN_FLAGS = -std=gnu11 -D_GNU_SOURCE -O2 -fPIC -fomit-frame-pointer -pthread $(CUDA_INCLUDE_FLAGS) \
	$(filter-out -Wmissing-prototypes,$(WARNINGS)) -Wno-unused-parameter
# Programs that include cuda_runtime_api.h link to the release that has those headers' signatures.
STANDIN_MAJOR = $(shell awk '$$2 == "CUDA_VERSION" { print ($$3 >= 13000 ? 13 : 12) }' $(CUDA_INCLUDE)/cuda.h)

TEST_PROGRAMS += $(WORKLOAD) $(addprefix $(STANDIN)/,libcuda.so.1 libcudart.so libcudart_static.a)

# Like NVIDIA's, the driver never calls its own exports through the dynamic linker.
$(STANDIN)/libcuda.so.1: $(STANDIN_DRIVER_SOURCES) $(wildcard tests/standin/*.h)
	@mkdir -p $(@D)
	$(CC) $(STANDIN_FLAGS) -fvisibility=hidden -shared -s -Wl,-Bsymbolic,--build-id,-z,defs,-soname,$(@F) \
		$(filter %.c,$^) -o $@
	ln -sf $(@F) $(@D)/libcuda.so

$(STANDIN)/libcudart.so.%: tests/standin/runtime.c
	@mkdir -p $(@D)
	echo '$(@F) { global: cuda*; local: *; };' >$@.map
	$(CC) $(STANDIN_FLAGS) -fno-optimize-sibling-calls -DRUNTIME_MAJOR=$* -shared -s \
		-Wl,-Bsymbolic,--build-id,--version-script,$@.map,-soname,$(@F) $< -ldl -o $@

$(STANDIN)/libcudart.so: $(STANDIN)/libcudart.so.12 $(STANDIN)/libcudart.so.13
	ln -sf $(@F).$(STANDIN_MAJOR) $@

$(STANDIN)/libcudart_static.a: tests/standin/runtime.c
	@mkdir -p $(@D)
	$(CC) $(STANDIN_FLAGS) -fno-optimize-sibling-calls -DRUNTIME_MAJOR=$(STANDIN_MAJOR) -fvisibility=hidden \
		-c $< -o $(@:.a=.o)
	rm -f $@ && $(AR) qcs $@ $(@:.a=.o)

# No rpath: the workload takes the system's libcuda, unless LD_LIBRARY_PATH names the stand-in.
$(WORKLOAD): tests/demo/workload.c analyzer/selftest/jobs/kernel.h $(STANDIN)/libcuda.so.1
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -g -fno-optimize-sibling-calls $(WARNINGS) $(CUDA_INCLUDE_FLAGS) -Ianalyzer $< \
		-L$(STANDIN) -lcuda -o $@

.PHONY: standin
standin: $(filter $(WORKLOAD) $(STANDIN)/%,$(TEST_PROGRAMS))
