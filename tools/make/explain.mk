# `explain` uses the C++ runtime's demangler. This name needs no development package.
LIBS += -l:libstdc++.so.6

.PHONY: bench-explain

bench-explain: all ## Measure what explain costs a job that runs flat out (as root)
	@tools/install-deps bench
	$(PYTHON) tools/bench/explain.py --memcreep $(BUILD)/memcreep $(BENCH_FLAGS)
