# explain finds PyTorch's structures by itself, so it is tested on old and current builds of it.

# $(call pypi_folder,PINS) is where $(call pypi_create,FOLDER,PINS) installs those packages.
pypi_folder = $(CACHE)/torch-pypi-$(firstword $(shell cksum $(1)))

define pypi_create
	@tools/install-deps frameworks
	@rm -rf $(1)
	$(PYTHON) -m venv $(1)
	$(1)/bin/pip install -q --no-cache-dir --no-deps -r $(2)
	@touch $(1)/installed
endef

TORCH_2.1 := python=3.10 'pytorch=2.1.2=cpu_generic*' numpy=1.26.4
TORCH_2.5 := python=3.11 'pytorch=2.5.1=cpu_generic*' numpy=2.4.6
CONDA_TORCHES := $(CACHE)/torch-2.1 $(CACHE)/torch-2.5
CURRENT_PINS := tests/e2e/current_frameworks.txt
CURRENT_TORCH := $(call pypi_folder,$(CURRENT_PINS))

# Each job takes seconds of CPU to import, so fewer run side by side than in the other suites.
FRAMEWORK_JOBS ?= 6

.PHONY: test-frameworks

test-frameworks: test-deps $(CONDA_TORCHES:%=%/installed) $(CURRENT_TORCH)/installed ## Test explain on four PyTorch releases (needs micromamba and 10 GB)
	@$(MAKE) $(JOBS) --no-print-directory all
	MEMCREEP_OLDER_TORCHES='$(CONDA_TORCHES)' MEMCREEP_CURRENT_TORCH=$(CURRENT_TORCH) \
		$(PYTEST) -n $(FRAMEWORK_JOBS) -m frameworks tests

$(CACHE)/torch-2.%/installed:
	$(call conda_create,$(@D),$(TORCH_2.$*))
	@touch $@

$(CURRENT_TORCH)/installed:
	$(call pypi_create,$(@D),$(CURRENT_PINS))
