# Builds gpuprof. Each further job has its own file in scripts/make/.
VERSION := 0.1.0
# Set these two on the command line. The environment's are ignored, since conda's compilers set BUILD.
BUILD := build
SYSROOT :=
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3
TOOLS := $(or $(GPUPROF_TOOLS),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/gpuprof)
NATIVE_ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
ARCH := $(NATIVE_ARCH)
# ARCH=aarch64 cross-builds, against Debian's libraries in CROSS_ROOT.
ifneq ($(ARCH),$(NATIVE_ARCH))
BUILD := build/$(ARCH)
CROSS_ROOT := $(TOOLS)/sysroot-$(ARCH)
override CC := $(ARCH)-linux-gnu-gcc --sysroot=$(CROSS_ROOT)
override AR := $(ARCH)-linux-gnu-ar
unexport CC AR
endif

# `make lint` and CI set WERROR=-Werror. A newer compiler's new warning must not stop a user's build.
WERROR ?=
WARNINGS := -Wall -Wextra $(WERROR) -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
BASE_FLAGS = -std=gnu11 -D_GNU_SOURCE -DGP_VERSION='"$(VERSION)"' -fno-strict-aliasing \
	-Iinclude -I$(BUILD)/gen $(FLAGS_$(ARCH))
# The first two give the same figures as on x86-64.
FLAGS_aarch64 := -fsigned-char -ffp-contract=off -mbranch-protection=standard
# SANITIZE reaches the collector and the analyzer; the library runs in hosts that are built without it.
SANITIZE ?=

LIBRARY := $(BUILD)/lib/libgpuprof.so
COLLECTOR := $(BUILD)/libexec/gpuprof/gpuprof-collector
ANALYZER := $(BUILD)/bin/gpuprof
UPROFILE := $(BUILD)/bin/uprofile

# A file named *_x86_64.* or *_aarch64.* is built for that processor alone.
OTHER_ARCHS := $(filter-out $(ARCH),x86_64 aarch64)
sources_in = $(filter-out $(foreach a,$(OTHER_ARCHS),%_$(a).c %_$(a).S), \
	$(sort $(wildcard $(1)/*.[cS] $(1)/*/*.[cS] $(1)/*/*/*.[cS])))
objects_of = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))

COMMON_OBJECTS := $(call objects_of,$(call sources_in,preload/common))
# The library has its own objects of the little that it shares, since it has its own flags and glibc.
HOOKS_OBJECTS := $(call objects_of,$(call sources_in,preload/hooks) \
	$(addprefix library/,config python_code python_frames range_names session))
COLLECTOR_OBJECTS := $(call objects_of,$(call sources_in,preload/collector))
ANALYZER_OBJECTS := $(call objects_of,$(call sources_in,analyzer))

HOOKS_FLAGS := -Ipreload/hooks -fPIC -fvisibility=hidden -ftls-model=initial-exec
HOOKS_LDFLAGS := -shared -Wl,-z,initfirst,-z,now,-z,defs,-z,nodelete,-soname,libgpuprof.so \
	-Wl,--wrap=syscall,--wrap=clock_gettime,--wrap=sched_getcpu,--wrap=getrusage
# SYSROOT builds the library for an older glibc. Without -B and -L, gcc would still link the system's.
sysroot_flags = --sysroot=$(1) -B$(1)/usr/lib64 -L$(1)/usr/lib64 -L$(1)/lib64
ifneq ($(SYSROOT),)
HOOKS_FLAGS += --sysroot=$(SYSROOT)
HOOKS_LDFLAGS += $(call sysroot_flags,$(SYSROOT))
endif
# Not -I, under which sys/procfs.h would hide glibc's.
COLLECTOR_FLAGS := -iquote preload/collector
COLLECTOR_LIBS := -lunwind-generic -lunwind -ldw -lelf -lpfm -lzstd -lz -ljansson -liberty -lm -pthread
ANALYZER_FLAGS := -Ianalyzer
ANALYZER_LIBS := -larchive -ljansson -ldw -lelf -lzstd -lz -liberty -lm

# Both run under the profiled program's LD_LIBRARY_PATH, which may name a conda environment. DT_RPATH comes
# before that, and names the folders where the linker found these libraries, with the system's last.
folder_of = $(realpath $(dir $(filter /%,$(firstword \
	$(abspath $(wildcard $(patsubst -L%,%/$(1),$(filter -L%,$(LDFLAGS))))) $(shell $(CC) -print-file-name=$(1))))))
system_last = $(filter-out /usr/lib% /lib%,$(1)) $(filter /usr/lib% /lib%,$(1))
library_folders = $(call system_last,$(sort \
	$(foreach name,$(filter-out -lm,$(filter -l%,$(1))),$(call folder_of,$(name:-l%=lib%.so)))))
rpath = -Wl,--disable-new-dtags $(foreach folder,$(call library_folders,$(1)), \
	'-Wl,-rpath,$(folder:$(CROSS_ROOT)%=%)')

# What scripts/make/*.mk may add to: files made before any compilation, and programs that tests run.
GENERATED :=
TEST_PROGRAMS :=

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDEXPANSION:
include $(sort $(wildcard scripts/make/*.mk))

.PHONY: all library clean
all: $(LIBRARY) $(COLLECTOR) $(ANALYZER) $(UPROFILE)
library: $(LIBRARY)

$(HOOKS_OBJECTS): PART_FLAGS = $(HOOKS_FLAGS)
$(COMMON_OBJECTS): PART_FLAGS = $(SANITIZE)
$(COLLECTOR_OBJECTS): PART_FLAGS = $(COLLECTOR_FLAGS) $(SANITIZE)
$(ANALYZER_OBJECTS): PART_FLAGS = $(ANALYZER_FLAGS) $(SANITIZE)

COMPILE = $(CC) $(BASE_FLAGS) $(WARNINGS) $(PART_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE)

$(BUILD)/obj/library/%.o: preload/common/%.c
	@mkdir -p $(@D)
	$(COMPILE)

$(BUILD)/obj/%.o: %.S | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(PART_FLAGS) $(CPPFLAGS) -MMD -MP -c $< -o $@

$(LIBRARY): $(HOOKS_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(HOOKS_LDFLAGS) $(LDFLAGS) $(filter %.o,$^) -ldl -pthread -lrt -o $@

$(COLLECTOR): $(COLLECTOR_OBJECTS) $(COMMON_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) $^ $(call rpath,$(COLLECTOR_LIBS)) -Wl,--as-needed $(COLLECTOR_LIBS) -o $@

$(ANALYZER): $(ANALYZER_OBJECTS) $(COMMON_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) $^ -Wl,--wrap=clock_gettime $(call rpath,$(ANALYZER_LIBS)) \
		-Wl,--as-needed $(ANALYZER_LIBS) -o $@

$(UPROFILE): | $(ANALYZER)
	ln -sf $(notdir $(ANALYZER)) $@

clean:
	rm -rf $(BUILD)

-include $(COMMON_OBJECTS:.o=.d) $(HOOKS_OBJECTS:.o=.d) $(COLLECTOR_OBJECTS:.o=.d) $(ANALYZER_OBJECTS:.o=.d)
