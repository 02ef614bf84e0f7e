# The seeds are the bug reports that memcreep was made for, each rebuilt in its own framework.

# What each takes from conda-forge. Its pins for PyPI are in tests/e2e/seeds.
SEED_mindspore-1.10 := python=3.7.12
SEED_spikingjelly = $(TORCH_2.1)
SEED_paddle-2.1.0 := python=3.7.12
SEED_paddle-2.0.2 := python=3.7.12
SEED_oneflow-0.9 := python=3.8.20
SEED_torch-1.2 := python=3.6.15
SEED_tensorflow-jax := python=3.11
SEED_paddle-3.0 := python=3.11
SEED_mindspore-2.7 := python=3.11

SEEDS ?= mindspore-1.10 spikingjelly paddle-2.1.0 oneflow-0.9 torch-1.2 tensorflow-jax paddle-3.0 \
	mindspore-2.7
# Paddle's healthy twin is the release before.
SEED_FOLDERS := $(addprefix $(CACHE)/seed-,$(SEEDS) $(if $(filter paddle-2.1.0,$(SEEDS)),paddle-2.0.2))
DL_SYM := $(BUILD)/tests/fakes/libdl_sym.so

SEED_JOBS ?= 3

.PHONY: test-seeds

test-seeds: test-deps $(SEED_FOLDERS:%=%/installed) $(DL_SYM) ## Test on MindSpore, Paddle, OneFlow and others (needs micromamba and 20 GB)
	@$(MAKE) $(JOBS) --no-print-directory all
	MEMCREEP_SEEDS='$(SEED_FOLDERS)' $(PYTEST) -n $(SEED_JOBS) -m seeds tests

$(CACHE)/seed-%/installed: tests/e2e/seeds/%.txt
	$(call conda_create,$(@D),$(SEED_$*) pip)
	$(@D)/bin/python3 -m pip install -q --no-cache-dir --no-deps -r $<
	@touch $@

$(DL_SYM): tests/fakes/dl_sym.c
	$(call fake_library)
