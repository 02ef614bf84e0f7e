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

MEMRAY_PINS := tools/bench/memray.txt
MEMRAY := $(CACHE)/memray-$(firstword $(shell cksum $(MEMRAY_PINS)))

bench-explain: $(MEMRAY)/installed ## Measure what explain and two peers cost a busy job (about 22 minutes)
	@tools/install-deps build bench-explain
	@$(MAKE) $(JOBS) --no-print-directory all $(BUILD)/tools/bench/probe_switch
	@$(BENCH)/explain.py --memray $(MEMRAY) $(BENCH_FLAGS)

$(MEMRAY)/installed:
	$(call pypi_create,$(@D),$(MEMRAY_PINS))

bench-analyze: all ## Time analyze on a million rows of each kind of log (about three minutes)
	@$(BENCH)/analyze.py

$(BENCH_PROGRAMS): %: %.o $(ARCHIVE)
	@echo "LD  $@"
	@$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)
