# Unit tests are cmocka programs, one for each tests/unit/*.c; pytest runs them and the end-to-end tests.
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/unit/%,$(wildcard tests/unit/*.c))
UNIT_FLAGS = $(COLLECTOR_FLAGS) $(ANALYZER_FLAGS) -Itests/unit
ARCHIVES := $(BUILD)/obj/analyzer.a $(BUILD)/obj/collector.a

$(BUILD)/obj/analyzer.a: $(filter-out %/analyzer/main.o,$(ANALYZER_OBJECTS))
$(BUILD)/obj/collector.a: $(filter-out %/collector/main.o,$(COLLECTOR_OBJECTS))
$(ARCHIVES): $(COMMON_OBJECTS)
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tests/unit/%: tests/unit/%.c $(ARCHIVES)
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) $(UNIT_FLAGS) $(SANITIZE) $(CFLAGS) -MMD -MP $< $(ARCHIVES) \
		-Wl,--as-needed -lcmocka $(ANALYZER_LIBS) $(COLLECTOR_LIBS) -o $@

.PHONY: test test-programs
test-programs: all $(UNIT_TESTS) $$(TEST_PROGRAMS)

test: test-programs
	GPUPROF_TEST_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests $(PYTEST_ARGS)

-include $(UNIT_TESTS:=.d)
