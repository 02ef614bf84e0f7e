# Benchmarks. They need root and a quiet machine; docs/overhead.md has the method and the figures.

BENCH := MEMCREEP_BUILD=$(abspath $(BUILD)) $(PYTHON) tools/bench
BENCH_PROGRAMS := $(BUILD)/tools/bench/operations $(BUILD)/tools/bench/probe_switch

.PHONY: bench bench-explain bench-analyze

bench: ## Measure what the daemon costs, beside its baselines and a peer (about half an hour)
	@tools/install-deps build bench
	@$(MAKE) $(JOBS) --no-print-directory all $(BENCH_PROGRAMS) $(BUILD)/tests/workloads/crowd
	@$(BENCH)/probes.py
	@$(BENCH)/training.py
	@$(BENCH)/scale.py

bench-explain: ## Measure what explain costs a job that runs flat out (about 25 minutes)
	@tools/install-deps build bench
	@$(MAKE) $(JOBS) --no-print-directory all
	@$(BENCH)/explain.py $(BENCH_FLAGS)

bench-analyze: all ## Time analyze on a million rows of each kind of log (about three minutes)
	@$(BENCH)/analyze.py

$(BENCH_PROGRAMS): %: %.o $(ARCHIVE)
	@echo "LD  $@"
	@$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)
