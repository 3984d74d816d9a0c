# --gpu status and --gpu trace, and their stand-ins. Each is built only where its NVIDIA headers are.
gpu_headers = $(shell CUDA_HOME='$(CUDA_HOME)' scripts/find-cuda-headers --$(1) '$(file <$(BUILD)/gen/$(1)_include.txt)')
NVML_INCLUDE := $(call gpu_headers,nvml)
CUPTI_INCLUDE := $(call gpu_headers,cupti)
NVML_FLAGS := $(if $(NVML_INCLUDE),-DGP_HAS_NVML_HEADER -idirafter $(NVML_INCLUDE))
# A CUPTI that lies beside a cuda.h gets that one.
CUPTI_FLAGS := $(addprefix -isystem ,$(filter-out /usr/include,$(CUPTI_INCLUDE))) $(CUDA_INCLUDE_FLAGS)
TRACER := $(BUILD)/libexec/gpuprof/libgpuprof-tracer.so
TRACER_OBJECTS := $(call objects_of,$(call sources_in,preload/tracer))
GAUGES_OBJECT := $(call objects_of,preload/collector/sources/gpu_status/gauges.c)

# What is shipped or linted has both.
ifneq ($(filter dist wheel test-dist lint,$(MAKECMDGOALS)),)
$(if $(and $(NVML_INCLUDE),$(CUPTI_INCLUDE)),,$(error missing: the headers of NVML and CUPTI. 'scripts/bootstrap build' installs them))
endif

# Notes of where they were found, as for the CUDA headers.
$(BUILD)/gen/nvml_include.txt: $(addsuffix /nvml.h,$(NVML_INCLUDE))
$(BUILD)/gen/cupti_include.txt: $(addsuffix /cupti_activity.h,$(CUPTI_INCLUDE))
$(BUILD)/gen/nvml_include.txt $(BUILD)/gen/cupti_include.txt:
	@mkdir -p $(@D)
	echo '$(<D)' >$@

$(GAUGES_OBJECT): $(if $(NVML_INCLUDE),$(BUILD)/gen/nvml_include.txt)
$(GAUGES_OBJECT): private BASE_FLAGS += $(NVML_FLAGS)

all: $(if $(CUPTI_INCLUDE),$(TRACER))
$(TRACER_OBJECTS): $(BUILD)/gen/cupti_include.txt
$(TRACER_OBJECTS): PART_FLAGS = $(CUPTI_FLAGS) -fPIC -fvisibility=hidden
$(TRACER): $(TRACER_OBJECTS)
	@mkdir -p $(@D)
	$(CC) -shared -Wl,-z,now,-z,defs,-z,nodelete $(LDFLAGS) $^ -ldl -pthread -o $@

# These lie in a folder of their own, so that the stand-in driver can also be had without them.
TEST_PROGRAMS += $(if $(NVML_INCLUDE),$(BUILD)/tests/standin/tools/libnvidia-ml.so.1) \
	$(if $(CUPTI_INCLUDE),$(BUILD)/tests/standin/tools/libcupti.so.12)

$(BUILD)/tests/standin/tools/libnvidia-ml.so.1: private STANDIN_FLAGS += $(NVML_FLAGS)
$(BUILD)/tests/standin/tools/libnvidia-ml.so.1: $(addprefix tests/standin/,tools/nvml.c behaviour.c tally.c) \
		$$(STANDIN_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(STANDIN_FLAGS) -shared -Wl,-Bsymbolic,-soname,$(@F) $(filter %.c,$^) -o $@

$(BUILD)/tests/standin/tools/libcupti.so.12: private CUDA_INCLUDE_FLAGS = $(CUPTI_FLAGS)
$(BUILD)/tests/standin/tools/libcupti.so.12: $(addprefix tests/standin/,tools/cupti.c behaviour.c tally.c) \
		$$(STANDIN_HEADERS)
	$(call link_standin,cupti*;)

-include $(TRACER_OBJECTS:.o=.d)
