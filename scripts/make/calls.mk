# The tables that interception and the naming of ioctls are built from.
EXPORTS_MAP := preload/hooks/calls/exports.map
GENERATED += $(BUILD)/gen/nvidia_names.inc $(BUILD)/gen/cuda_call_names.inc
HOOKS_LDFLAGS += -Wl,--version-script,$(EXPORTS_MAP)

$(LIBRARY): $(EXPORTS_MAP)
$(call objects_of,preload/hooks/calls/stubs.S): $(BUILD)/gen/cuda_entry_points.inc

$(BUILD)/gen/nvidia_names.inc: scripts/nvidia-names.awk analyzer/model/nvidia_names.txt
	@mkdir -p $(@D)
	awk -f $^ >$@

# Each call's name as reports show it, as a sorted list of C strings.
$(BUILD)/gen/cuda_call_names.inc: $(BUILD)/gen/cuda_entry_points.inc
	sed -E 's/^[A-Z]+\(//; s/(_v[0-9]+)?(_ptsz|_ptds)?\)$$//; s/.*/"&",/' $< | LC_ALL=C sort -u >$@

# CUDA_INCLUDE is set after this file is read.
.SECONDEXPANSION:
$(BUILD)/gen/cuda_entry_points.inc: scripts/cuda-entry-points preload/hooks/calls/other_entry_points.txt \
		$$(wildcard $$(CUDA_INCLUDE)/cuda.h)
	@mkdir -p $(@D)
	$< '$(CUDA_INCLUDE)' $(word 2,$^) >$@
