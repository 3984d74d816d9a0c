# Memory and disk over a long run. It takes minutes, so `make test` only builds its program.
WEEK := $(BUILD)/tests/soak/week
TEST_PROGRAMS += $(WEEK)

$(WEEK): tests/soak/week.c $(BUILD)/obj/collector.a
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) $(COLLECTOR_FLAGS) $(SANITIZE) $(CFLAGS) $^ -Wl,--as-needed \
		$(COLLECTOR_LIBS) -o $@

.PHONY: soak
soak: all standin $(WEEK)
	GPUPROF_TEST_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -s --timeout=1800 tests/soak $(PYTEST_ARGS)
