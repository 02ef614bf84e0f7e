# Trying it out, from a checkout.

.PHONY: run demo

run: ## Install what is missing, build, and start the daemon with its state under build/ (as root)
	@tools/install-deps build
	@$(MAKE) $(JOBS) --no-print-directory all
	$(BUILD)/memcreep daemon --state-dir $(BUILD)/state $(DAEMON_FLAGS)

demo: ## Show a small leak being caught, within a minute
	@tools/install-deps build
	@$(MAKE) $(JOBS) --no-print-directory all $(BUILD)/tests/workloads/leaker
	@tools/demo $(BUILD)
