# PyTorch's own GPU allocator, from its CUDA builds, runs here on a stand-in for the CUDA runtime.

OLD_CUDA_PINS := tests/e2e/old_cuda_torch.txt
OLD_CUDA_TORCH := $(call pypi_folder,$(OLD_CUDA_PINS))
FAKE_CUDA := $(BUILD)/tests/fakes/cuda/libcuda.so.1

.PHONY: test-pool bench-pool

test-pool: test-deps $(OLD_CUDA_TORCH)/installed $(CURRENT_TORCH)/installed ## Test the GPU pool on two PyTorch releases, with no GPU (needs 12 GB)
	@$(MAKE) $(JOBS) --no-print-directory all $(FAKE_CUDA) $(FAKE_NVMLS)
	MEMCREEP_CUDA_TORCHES='$(OLD_CUDA_TORCH) $(CURRENT_TORCH)' \
		$(PYTEST) -n $(FRAMEWORK_JOBS) -m pool tests

bench-pool: $(CURRENT_TORCH)/installed ## Measure what reading the pool's totals costs (about 5 minutes)
	@tools/install-deps build
	@$(MAKE) $(JOBS) --no-print-directory all $(FAKE_CUDA) $(BUILD)/tools/bench/pool_read
	@$(BENCH)/pool.py $(CURRENT_TORCH)/bin/python3 $(BENCH_FLAGS)

$(OLD_CUDA_TORCH)/installed:
	$(call pypi_create,$(@D),$(OLD_CUDA_PINS))

$(FAKE_CUDA): tests/fakes/cuda.c
	$(call fake_library,-Xlinker -soname=$(@F))
	@ln -sf $(@F) $(@D)/libnvidia-ml.so.1

$(BUILD)/tools/bench/pool_read: $(BUILD)/tools/bench/pool_read.o $(ARCHIVE)
	@echo "LD  $@"
	@$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)
