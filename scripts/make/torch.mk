# PyTorch's CUDA build on the stand-in. `scripts/bootstrap --only check-torch` installs it.
TORCH_HOME := $(TOOLS)/torch
TORCH := $(BUILD)/tests/torch
TORCH_LIBRARIES := $(addprefix $(TORCH)/standin/,libcudart.so.12 libcublas.so.12 libcublasLt.so.12)

.PHONY: torch check-torch
torch: $(TORCH)/bin/python

check-torch: $(if $(ARCHIVE),,all) torch $$(STANDIN)/tools/libcupti.so.12
	GPUPROF_TEST_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests/torch $(PYTEST_ARGS)

$(TORCH_HOME)/lib/%:
	$(error PyTorch is not in $(TORCH_HOME). 'scripts/bootstrap check-torch' installs it)

# PyTorch's RPATH beats LD_LIBRARY_PATH, so this is a tree of links to its environment, with the stand-ins in
# place of NVIDIA's libraries. Python itself is a copy, since its $ORIGIN follows links.
$(TORCH)/bin/python: $(TORCH_LIBRARIES) | $$(STANDIN)/libcuda.so.1
	rm -rf $(TORCH)/lib $(@D) && mkdir $(@D)
	cp -as $(abspath $(TORCH_HOME))/lib $(TORCH)/lib
	ln -sfr $^ $| $(TORCH)/lib
	ln -s $(abspath $(TORCH_HOME))/bin/torch_shm_manager $(@D)
	cp $(TORCH_HOME)/bin/python $@

# Each of NVIDIA's exports that the stand-in does not define gets a default.
$(TORCH)/standin/%.c: $(TORCH_HOME)/lib/%.so.12 scripts/make/torch.mk
	@mkdir -p $(@D)
	{ echo '#include "defaults.h"'; nm -D --defined-only $< | sed -nE \
		-e 's/.* T (cublas(Lt)?(Matmul|[A-Za-z]*([Gg]em[mv]|[Dd]ot)\w*))@.*/MULTIPLIES(\1)/p' \
		-e 's/.* T (cublas\w+)@.*/SUCCEEDS(\1)/p' -e 's/.* T (_*cuda\w+)@.*/UNSUPPORTED(\1)/p'; } >$@

# The structures must be laid out as in the release that PyTorch was built with.
$(TORCH_LIBRARIES): private CUDA_INCLUDE_FLAGS = -isystem $(TORCH_HOME)/targets/$(ARCH)-linux/include \
	-Itests/torch -Itests/standin -DRUNTIME_MAJOR=12
$(TORCH_LIBRARIES): $(TORCH)/standin/%.so.12: $(TORCH)/standin/%.c tests/torch/defaults.h $$(STANDIN_HEADERS)
	$(call link_standin,$(STANDIN_RUNTIME_EXPORTS) cublas*;)
$(filter %/libcudart.so.12,$(TORCH_LIBRARIES)): $$(STANDIN_RUNTIME_SOURCES) tests/torch/unsupported.c
$(filter-out %/libcudart.so.12,$(TORCH_LIBRARIES)): tests/torch/blas.c
