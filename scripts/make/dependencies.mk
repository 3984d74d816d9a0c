# make installs nothing. Before it starts, it names whatever the goals need and the machine lacks.
GOALS := $(or $(MAKECMDGOALS),all)
NEEDS_COMPILER := $(filter-out clean uninstall test-fresh,$(GOALS))
NEEDED := $(if $(filter-out library,$(NEEDS_COMPILER)),build) \
	$(if $(filter test test-sanitize test-dist,$(GOALS)),libcmocka-dev python3-pytest python3-pytest-timeout) \
	$(if $(filter fuzz test-sanitize,$(GOALS)),clang libclang-rt-dev) \
	$(filter lint deb wheel test-dist test-fresh test-aarch64,$(GOALS)) \
	$(if $(CROSS_ROOT)$(filter test-aarch64,$(GOALS)),cross)
MISSING := $(shell CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' PYTHON='$(PYTHON)' scripts/missing-packages $(NEEDED))
MISSING += $(if $(NEEDS_COMPILER),$(if $(CUDA_INCLUDE),,the CUDA headers (or set CUDA_HOME)))
MISSING += $(if $(filter test-aarch64,$(GOALS)),$(if $(wildcard $(TOOLS)/guest-aarch64),,Debian's arm64 kernel))
MISSING += $(if $(and $(filter dist wheel test-dist,$(GOALS)),$(DIST_SYSROOT)), \
	$(if $(wildcard $(DIST_TOOLS)/lib/libarchive.a),,the libraries for glibc 2.28))
BOOTSTRAP_GOAL := $(firstword $(filter test lint deb dist wheel test-dist test-fresh test-aarch64 bench demo,$(GOALS)) \
	$(if $(filter fuzz test-sanitize,$(GOALS)),test) build)$(if $(CROSS_ROOT), ARCH=$(ARCH))

ifneq ($(strip $(MISSING)),)
$(error missing: $(strip $(MISSING)). On Debian and Ubuntu, 'scripts/bootstrap $(BOOTSTRAP_GOAL)' installs what is missing)
endif
