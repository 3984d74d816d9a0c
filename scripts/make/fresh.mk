# The README's commands on a machine that has nothing installed.
FRESH_USERS ?= root tester

.PHONY: test-fresh
test-fresh:
	@scripts/test-fresh $(FRESH_USERS)
