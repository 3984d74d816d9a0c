# The stand-in driver, its runtime in two releases, and the example workload.
STANDIN := $(BUILD)/tests/standin
WORKLOAD := $(BUILD)/tests/demo/workload
STANDIN_DRIVER_SOURCES := $(filter-out tests/standin/runtime/% tests/standin/tools/%,$(call sources_in,tests/standin))
STANDIN_RUNTIME_SOURCES := $(wildcard tests/standin/runtime/*.c) $(addprefix tests/standin/,behaviour.c tally.c)
STANDIN_HEADERS := $(wildcard tests/standin/*.h tests/standin/runtime/*.h)
STANDIN_FLAGS = -std=gnu11 -D_GNU_SOURCE -O2 -fPIC -fomit-frame-pointer -pthread $(CUDA_INCLUDE_FLAGS) \
	$(filter-out -Wmissing-prototypes,$(WARNINGS)) -Wno-unused-parameter
# Programs that include cuda_runtime_api.h link to the release that has those headers' signatures.
STANDIN_MAJOR = $(shell awk '$$2 == "CUDA_VERSION" { print ($$3 >= 13000 ? 13 : 12) }' $(CUDA_INCLUDE)/cuda.h)

TEST_PROGRAMS += $(WORKLOAD) $(addprefix $(STANDIN)/,libcuda.so.1 libcudart.so libcudart_static.a)

# Like NVIDIA's, the driver never calls its own exports through the dynamic linker.
$(STANDIN)/libcuda.so.1: $(STANDIN_DRIVER_SOURCES) $(STANDIN_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(STANDIN_FLAGS) -fvisibility=hidden -shared -s -Wl,-Bsymbolic,--build-id,-z,defs,-soname,$(@F) \
		$(filter %.c,$^) -o $@
	ln -sf $(@F) $(@D)/libcuda.so

# $(call link_standin,EXPORTS): links a library whose exports have its soname as their version, as NVIDIA's do.
define link_standin
	@mkdir -p $(@D)
	echo '$(@F) { global: $(1) local: *; };' >$@.map
	$(CC) $(STANDIN_FLAGS) -fno-optimize-sibling-calls -shared -s \
		-Wl,-Bsymbolic,--build-id,--version-script,$@.map,-soname,$(@F) $(filter %.c,$^) -ldl -o $@
endef
STANDIN_RUNTIME_EXPORTS := cuda*; __cuda*; standin_wait_until; standin_hold_next_call;

$(STANDIN)/libcudart.so.%: private STANDIN_FLAGS += -DRUNTIME_MAJOR=$*
$(STANDIN)/libcudart.so.%: $(STANDIN_RUNTIME_SOURCES) $(STANDIN_HEADERS)
	$(call link_standin,$(STANDIN_RUNTIME_EXPORTS))

$(STANDIN)/libcudart.so: $(STANDIN)/libcudart.so.12 $(STANDIN)/libcudart.so.13
	ln -sf $(@F).$(STANDIN_MAJOR) $@

$(STANDIN)/libcudart_static.a: $(STANDIN_RUNTIME_SOURCES) $(STANDIN_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(filter-out -pthread,$(STANDIN_FLAGS)) -fno-optimize-sibling-calls -DRUNTIME_MAJOR=$(STANDIN_MAJOR) \
		-fvisibility=hidden -r -nostdlib $(filter %.c,$^) -o $(@:.a=.o)
	rm -f $@ && $(AR) qcs $@ $(@:.a=.o)

# No rpath: the workload takes the system's libcuda, unless LD_LIBRARY_PATH names the stand-in.
$(WORKLOAD): tests/demo/workload.c analyzer/selftest/jobs/kernel.h $(STANDIN)/libcuda.so.1
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 -g -fno-optimize-sibling-calls $(WARNINGS) $(CUDA_INCLUDE_FLAGS) -Ianalyzer $< \
		-L$(STANDIN) -lcuda -o $@

.PHONY: standin
standin: $(filter $(WORKLOAD) $(STANDIN)/%,$(TEST_PROGRAMS))
