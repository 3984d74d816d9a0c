# The programs that `gpuprof selftest` profiles. The workload is a host of the library, so it is not sanitized.
SELFTEST := $(BUILD)/libexec/gpuprof/selftest
SELFTEST_OBJECTS := $(call objects_of,$(wildcard analyzer/selftest/jobs/*.c))
ANALYZER_OBJECTS := $(filter-out $(SELFTEST_OBJECTS),$(ANALYZER_OBJECTS))

all: $(SELFTEST)/workload $(addprefix $(SELFTEST)/,$(notdir $(wildcard analyzer/selftest/jobs/*_job.*)))

$(SELFTEST_OBJECTS): PART_FLAGS = $(ANALYZER_FLAGS) $(CUDA_INCLUDE_FLAGS) -fno-optimize-sibling-calls

$(SELFTEST)/workload: $(SELFTEST_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -rdynamic $^ -ldl -pthread -o $@

$(SELFTEST)/%: analyzer/selftest/jobs/%
	@mkdir -p $(@D)
	cp $< $@

MODES ?= device uvm
SELFTEST_ARGS ?=

.PHONY: check-gpu
check-gpu: all
	@scripts/find-gpu $(BUILD) || { echo 'check-gpu: there is no GPU here, so nothing was checked.' >&2; exit 2; }
	@$(ANALYZER) selftest $(if $(findstring uvm,$(MODES)),--managed) $(SELFTEST_ARGS)

-include $(SELFTEST_OBJECTS:.o=.d)
