# Replays the calls of a real job. Its rpath comes before LD_LIBRARY_PATH, so that no real driver gets them.
REPLAYER := $(BUILD)/tests/replayer
TEST_PROGRAMS += $(REPLAYER)

$(REPLAYER): $(wildcard tests/replayer/*.[ch]) $$(STANDIN)/libcuda.so.1 $$(STANDIN)/libcudart.so
	$(CC) $(STANDIN_FLAGS) -g -fno-optimize-sibling-calls -Itests/standin $(filter %.c,$^) -L$(STANDIN) \
		-lcudart -lcuda -lz -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/standin' -o $@
