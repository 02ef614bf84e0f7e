# Linters, on all code, tests too. Type checks are for Python outside tests/.

ALL_FILES = $(shell find bpf vmlinux user tools tests .ci -type f ! -name '*.pyc' | sort)
C_FILES = $(filter %.c %.h %.cpp,$(ALL_FILES))
SHELL_FILES = $(shell grep -lE '^(\#!/.*\b(ba)?sh\b|\# shellcheck shell=)' $(ALL_FILES))
PYTHON_FILES = $(sort $(filter %.py,$(ALL_FILES)) $(shell grep -l '^\#!/.*python' $(ALL_FILES)))
TYPED_FILES = $(filter-out tests/%,$(PYTHON_FILES))
# The kernel module needs a kernel's own headers, and is checked by that kernel's build.
TIDY_FILES ?= $(filter-out tests/fakes/module/%,$(filter %.c,$(C_FILES)))

.PHONY: lint lint-style lint-layers format

lint: ## Install the linters if they are missing, and run them
	@tools/install-deps build lint
	@$(MAKE) $(JOBS) -k --no-print-directory lint-style lint-layers $(TIDY_FILES:%=tidy/%)

lint-style:
	@clang-format --dry-run --Werror $(C_FILES)
	@shellcheck $(SHELL_FILES)
	@$(PYTHON) -m flake8 $(PYTHON_FILES)
	@$(if $(TYPED_FILES),$(PYTHON) -m mypy --strict --scripts-are-modules --no-error-summary \
		--ignore-missing-imports --cache-dir $(BUILD)/mypy $(TYPED_FILES))

# Includes point down only and make no circle, and the probes also compile for arm64.
lint-layers:
	@tools/check-layers
	@$(CLANG) $(subst _ARCH_$(ARCH),_ARCH_arm64,$(BPF_CFLAGS)) -fsyntax-only bpf/*.bpf.c

tidy/bpf/%: FORCE
	@clang-tidy --quiet --checks=-misc-unused-parameters,-bugprone-sizeof-expression bpf/$* \
		-- $(BPF_CFLAGS) -fno-caret-diagnostics

tidy/%: $(SKELETONS) FORCE
	@clang-tidy --quiet $* -- $(ALL_CPPFLAGS) $(WARNINGS) -fno-caret-diagnostics

format: ## Lay out the C code as the linter wants it
	clang-format -i $(C_FILES)

FORCE:
