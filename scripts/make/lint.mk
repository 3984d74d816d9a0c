# The linters. `make lint FILES='FILE FOLDER...'` takes only those, and a C file that passed is not checked
# again until it or one of its headers changes.
LINT := $(BUILD)/lint
FILES := .ci analyzer docs include preload scripts tests
ifneq ($(filter lint%,$(MAKECMDGOALS)),)
LINT_FILES := $(patsubst ./%,%,$(shell find $(FILES) \( -name node_modules -o -name seeds -o -name fixtures \
	-o -name __pycache__ -o -name .git -o -name $(notdir $(BUILD)) \) -prune -o -type f -print || echo not-found))
ifneq ($(filter not-found,$(LINT_FILES)),)
$(error FILES names something that does not exist)
endif
endif

first_line_matches = $(shell awk 'FNR == 1 && /$(1)/ { print FILENAME } { nextfile }' $(LINT_FILES) /dev/null)
LINT_FORMATTED = $(filter %.c %.h %.cc %.cu,$(LINT_FILES))
LINT_C = $(filter-out $(foreach a,$(OTHER_ARCHS),%_$(a).c),$(filter %.c %.cc,$(LINT_FILES)))
LINT_SHELL = $(sort $(filter %.sh %.bash,$(LINT_FILES)) $(call first_line_matches,^.!.*[\/ ](ba)?sh))
LINT_PYTHON = $(sort $(filter %.py,$(LINT_FILES)) $(call first_line_matches,^.!.*python))
LINT_TYPED = $(filter-out tests/%,$(LINT_PYTHON))
LINT_WEB := $(if $(filter %.js %.mjs %.css %.html,$(LINT_FILES)),$(shell grep -ohs '^lint-web' scripts/make/*.mk))

.PHONY: lint lint-layers lint-format lint-c lint-shell lint-python format
lint:
	@$(MAKE) --no-print-directory --keep-going lint-layers lint-format lint-shell lint-python \
		$(sort $(LINT_WEB)) lint-c
	@echo 'lint: $(words $(LINT_FILES)) files, no findings'

lint-layers:
	@scripts/check-layers scripts/layers.txt

lint-format:
	@$(if $(LINT_FORMATTED),clang-format --dry-run -Werror $(LINT_FORMATTED))

format:
	@git ls-files -co --exclude-standard '*.c' '*.h' '*.cc' '*.cu' | xargs clang-format -i

lint-shell:
	@$(if $(LINT_SHELL),shellcheck $(LINT_SHELL))

# One file at a time, since scripts without a suffix would all be the module __main__.
lint-python:
	@$(if $(LINT_PYTHON),flake8 $(LINT_PYTHON))
	@for file in $(LINT_TYPED); do mypy --strict --no-error-summary --cache-dir $(LINT)/mypy $$file || exit; done

lint-c: $(LINT_C:%=$(LINT)/%.ok)

LINT_FLAGS = $(BASE_FLAGS) $(CUDA_INCLUDE_FLAGS) $(LINT_PART_FLAGS)
LINT_WARNINGS = $(WARNINGS) -Werror
# Paths that the static analyzer follows in one function. Its default, 225000, takes several times as long.
TIDY_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=30000
$(LINT)/preload/hooks/%: LINT_PART_FLAGS = $(HOOKS_FLAGS)
$(LINT)/preload/collector/%: LINT_PART_FLAGS = $(COLLECTOR_FLAGS) $(NVML_FLAGS)
$(LINT)/preload/tracer/%: LINT_PART_FLAGS = $(CUPTI_FLAGS)
$(LINT)/analyzer/%: LINT_PART_FLAGS = $(ANALYZER_FLAGS)
$(LINT)/tests/%: LINT_PART_FLAGS = $(UNIT_FLAGS) -Ipreload/hooks -Itests/standin $(CUPTI_FLAGS) $(NVML_FLAGS) \
	-DRUNTIME_MAJOR=$(STANDIN_MAJOR) \
	$(patsubst -I%,-isystem %,$(filter -I%,$(shell mpicc -showme:compile 2>/dev/null)))
$(addprefix $(LINT)/tests/,standin/% replayer/% torch/%): LINT_WARNINGS = $(filter -W%,$(STANDIN_FLAGS)) -Werror
# The programs that tests record misbehave on purpose.
$(LINT)/tests/programs/%: LINT_WARNINGS = -w
$(LINT)/%.cc.ok: LINT_FLAGS = -std=gnu++17 $(CUDA_INCLUDE_FLAGS) $(LINT_PART_FLAGS)

$(LINT)/%.ok: % .clang-tidy | $$(GENERATED)
	@mkdir -p $(@D)
	@gcc $(LINT_FLAGS) $(LINT_WARNINGS) -O2 -S $< -o /dev/null
	@clang $(LINT_FLAGS) $(LINT_WARNINGS) -fsyntax-only -MMD -MP -MT $@ -MF $@.d $<
	@clang-tidy --quiet $< -- $(LINT_FLAGS) -w -fno-caret-diagnostics $(TIDY_BUDGET)
	@touch $@

-include $(LINT_C:%=$(LINT)/%.ok.d)
