# Fuzzing, stress, and the end-to-end tests under sanitizers.

FUZZERS := $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600
FUZZ_FLAGS ?=
FUZZ_SEEDS_fuzz_import := tests/fixtures/logs tests/fuzz/seeds
FUZZ_SEEDS_fuzz_socket := tests/fuzz/socket_seeds
# "short" takes a minute or two, and "full" half an hour.
STRESS ?= full
SANITIZED_TESTS := $(addprefix tests/e2e/test_,daemon.py daemon_service.py \
	daemon_clients.py history.py nvml.py causes.py socket.py)

.PHONY: fuzz fuzzers stress test-sanitized

fuzz: ## Run each fuzzer for FUZZ_SECONDS (600)
	@tools/install-deps build fuzz
	@$(MAKE) --no-print-directory $(SKELETONS)
	@$(SANITIZED) BUILD=$(BUILD)/fuzz CC=$(CLANG) SANITIZE=fuzzer-no-link,address,undefined fuzzers
	@$(MAKE) $(or $(FUZZ_JOBS:%=-j%),$(JOBS)) --no-print-directory $(FUZZERS:%=run-%)

fuzzers: $(FUZZERS:%=$(BUILD)/%)

$(BUILD)/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(ARCHIVE)
	@$(CC) $(ALL_CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

# What a fuzzer finds is left in build/fuzz; keep it as a test once it is mended.
run-fuzz_%: FORCE
	@mkdir -p $(BUILD)/fuzz/corpus-$*
	@$(BUILD)/fuzz/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(BUILD)/fuzz/$*- \
		$(addprefix -dict=,$(wildcard tests/fuzz/fuzz_$*.dict)) -close_fd_mask=3 $(FUZZ_FLAGS) \
		$(BUILD)/fuzz/corpus-$* $(FUZZ_SEEDS_fuzz_$*) >$(BUILD)/fuzz/$*.log 2>&1 || \
		{ tail -n 40 $(BUILD)/fuzz/$*.log; false; }
	@echo "fuzz_$*: $$(tail -n 1 $(BUILD)/fuzz/$*.log)"

stress: test-deps ## Push the daemon and explain to their limits; STRESS=short for a brief form
	@$(MAKE) $(JOBS) --no-print-directory test-programs
	MEMCREEP_STRESS=$(STRESS) $(PYTEST) -n 3 -m stress tests

test-sanitized: test-deps ## The daemon's and watch's tests under ASan and UBSan, then TSan
	@$(MAKE) $(JOBS) --no-print-directory test-programs
	@$(MAKE) --no-print-directory asan-programs
	@$(SANITIZED) BUILD=$(BUILD)/tsan SANITIZE=thread all
	MEMCREEP_BINARY=$(abspath $(BUILD))/asan/memcreep \
		$(PYTEST) -n $(TEST_JOBS) -m 'not long' $(SANITIZED_TESTS) tests/e2e/test_terminal.py
	MEMCREEP_BINARY=$(abspath $(BUILD))/tsan/memcreep \
		setarch -R env $(PYTEST) -n $(TEST_JOBS) -m 'not long' $(SANITIZED_TESTS)
