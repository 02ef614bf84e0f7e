# explain reads CPython's private structures, so it is tested on every version that it knows.

PYTHON_VERSIONS ?= 3.6 3.7.3 3.7 3.8 3.9 3.10 3.11 3.12 3.13 3.14 3.15
PYTHON_FOLDERS := $(PYTHON_VERSIONS:%=$(CACHE)/python-%)

.PHONY: test-pythons

test-pythons: test-deps $(PYTHON_FOLDERS:%=%/bin/python3) ## Test explain on CPython 3.6 to 3.15 (needs micromamba)
	@$(MAKE) $(JOBS) --no-print-directory all
	MEMCREEP_PYTHONS='$(PYTHON_FOLDERS)' $(PYTEST) -n $(TEST_JOBS) -m pythons tests

# $(call conda_create,FOLDER,PACKAGES)
define conda_create
	@command -v micromamba >/dev/null || { echo "These tests install their interpreters with" \
		"micromamba. Get it as the Mamba project's manual says, and put it on PATH." >&2; exit 1; }
	@rm -rf $(1)
	micromamba create -q -y -p $(1) --override-channels -c conda-forge $(2)
endef

$(CACHE)/python-%/bin/python3:
	$(call conda_create,$(CACHE)/python-$*,python=$*)
