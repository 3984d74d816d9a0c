# The archive that needs only glibc, and the wheel of it. They come from a second build, in DIST_BUILD.
DIST_NAME := gpuprof-$(VERSION)-linux-$(ARCH)
DIST_FOLDER := $(BUILD:%/$(ARCH)=%)
DIST_BUILD := $(DIST_FOLDER)/dist-$(ARCH)
ifdef CROSS_ROOT
DIST_GLIBC := 2_34
DIST_TOOLS := $(CROSS_ROOT)
else
DIST_GLIBC := 2_28
DIST_TOOLS := $(TOOLS)/dist-$(ARCH)
DIST_SYSROOT := $(DIST_TOOLS)/$(ARCH)-conda-linux-gnu/sysroot
endif
DIST_MAKE = --no-print-directory BUILD=$(DIST_BUILD) FOR_DIST=yes CFLAGS=-O2

.PHONY: dist wheel test-dist
dist:
	@$(MAKE) $(DIST_MAKE) all
# The manual pages come from the help of programs that run here.
ifdef CROSS_ROOT
	@$(MAKE) --no-print-directory ARCH=$(NATIVE_ARCH) BUILD=build all
endif
	@$(if $(CROSS_ROOT),HELP_FROM=build) scripts/build-dist $(DIST_BUILD) $(DIST_FOLDER)/$(DIST_NAME).tar.gz

wheel: dist
	@PYTHON='$(PYTHON)' scripts/build-wheel $(DIST_FOLDER)/$(DIST_NAME).tar.gz $(VERSION) $(DIST_GLIBC)_$(ARCH)

test-dist: wheel
	@$(MAKE) $(DIST_MAKE) standin
	GPUPROF_TEST_BUILD=$(abspath $(DIST_BUILD)) $(PYTHON) -m pytest tests/dist $(PYTEST_ARGS)

ifeq ($(origin FOR_DIST),command line)
override CC += -L$(BUILD)/link -Wl,-rpath-link,$(BUILD)/lib/gpuprof
ifdef DIST_SYSROOT
# Debian's headers come last, for libpfm4 and libiberty.
override CC += $(call sysroot_flags,$(DIST_SYSROOT)) \
	-isystem $(DIST_TOOLS)/include -idirafter /usr/include/$(ARCH)-linux-gnu -idirafter /usr/include
endif
# In glibc 2.28, dl, rt and pthread are not yet part of libc.
COLLECTOR_LIBS += -ldl -lrt
# The static libarchive needs the first two.
ANALYZER_LIBS += -llzma -lbz2 -ldl -lrt -pthread
# The libraries carried, and then the places of glibc itself.
library_folders = $$ORIGIN/$(TO_PREFIX)/lib/gpuprof /lib/$(ARCH)-linux-gnu /lib64
$(ANALYZER): TO_PREFIX := ..
$(COLLECTOR): TO_PREFIX := ../..

$(ANALYZER_OBJECTS) $(COLLECTOR_OBJECTS) $(COMMON_OBJECTS): $(BUILD)/NOTICES
$(BUILD)/NOTICES: scripts/gather-dist-libraries $(DIST_TOOLS)$(if $(DIST_SYSROOT),/conda-meta/history)
	CC='$(CC)' $< $(DIST_TOOLS) $(ARCH) $(BUILD)
endif
