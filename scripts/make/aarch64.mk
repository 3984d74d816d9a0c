# The cross build, under QEMU's system emulator. CPUS, CPU and KERNEL reach scripts/aarch64/emulate.
EMULATED_TESTS := tests/aarch64 $(patsubst %,tests/e2e/test_%.py,calls calls_abandoned calls_ioctls calls_loader \
	calls_phases stacks tableless guest timer waits python_frames fixtures)
EMULATE := scripts/aarch64/emulate $(TOOLS)/guest-aarch64

.PHONY: test-aarch64
test-aarch64:
	@$(MAKE) --no-print-directory ARCH=aarch64 BUILD=build/aarch64 all standin build/aarch64/obj/analyzer.a
	@$(EMULATE) env GPUPROF_TEST_BUILD=/mnt/gpuprof/build/aarch64 TEST_IS_EMULATED=1 sh -c \
		'scripts/demo $$GPUPROF_TEST_BUILD $(DEMO_ARGS) --iterations 20 --size 1M && python3 -m pytest "$$@"' sh $(EMULATED_TESTS) $(PYTEST_ARGS)
